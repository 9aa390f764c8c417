#include "reports/junit.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/check.h"
#include "reports/files.h"
#include "reports/markup.h"

namespace fissure::reports {

void require_room_for_junit(const std::filesystem::path& file) {
  if (!std::filesystem::is_regular_file(file)) return;
  const std::string text = read_file(file);
  if (!text.empty() && text.find("<testsuite") == std::string::npos)
    refuse("{}: this is no JUnit file, and would be overwritten; give another --junit",
           file.string());
}

std::string print_junit(std::string_view suite, std::span<const TestResult> results) {
  using Outcome = TestResult::Outcome;
  Markup cases = "\n";
  double seconds = 0;
  for (const TestResult& result : results) {
    Markup body;
    if (result.outcome != Outcome::Passed) {
      const Literal name = result.outcome == Outcome::Failed    ? Literal("failure")
                           : result.outcome == Outcome::Skipped ? Literal("skipped")
                                                                : Literal("error");
      body = tag(name, {{"message", result.reason}}, result.details);
    }
    const std::string time = fmt::format("{:.3f}", result.seconds);
    cases += tag("testcase", {{"classname", suite}, {"name", result.name}, {"time", time}}, body);
    cases += "\n";
    seconds += result.seconds;
  }
  const auto count = [&](Outcome outcome) {
    return std::to_string(std::ranges::count(results, outcome, &TestResult::outcome));
  };
  const Markup tests = tag("testsuite",
                           {{"name", suite},
                            {"tests", std::to_string(results.size())},
                            {"failures", count(Outcome::Failed)},
                            {"errors", count(Outcome::Error)},
                            {"skipped", count(Outcome::Skipped)},
                            {"time", fmt::format("{:.3f}", seconds)}},
                           cases);
  return fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n",
                     wrap("testsuites", tests).source());
}

}  // namespace fissure::reports
