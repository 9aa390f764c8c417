#include "reports/junit.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/check.h"
#include "reports/files.h"
#include "reports/render.h"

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
  nlohmann::json cases = nlohmann::json::array();
  double seconds = 0;
  for (const TestResult& result : results) {
    const char* outcome = result.outcome == Outcome::Passed    ? ""
                          : result.outcome == Outcome::Failed  ? "failure"
                          : result.outcome == Outcome::Skipped ? "skipped"
                                                               : "error";
    cases.push_back({{"name", result.name},
                     {"time", fmt::format("{:.3f}", result.seconds)},
                     {"outcome", outcome},
                     {"reason", result.reason},
                     {"details", result.details}});
    seconds += result.seconds;
  }
  const auto count = [&](Outcome outcome) {
    return std::ranges::count(results, outcome, &TestResult::outcome);
  };
  return render("junit.xml", {{"suite", suite},
                              {"tests", results.size()},
                              {"failures", count(Outcome::Failed)},
                              {"errors", count(Outcome::Error)},
                              {"skipped", count(Outcome::Skipped)},
                              {"time", fmt::format("{:.3f}", seconds)},
                              {"cases", cases}});
}

}  // namespace fissure::reports
