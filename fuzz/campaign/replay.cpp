#include "fuzz/campaign/replay.h"

#include <algorithm>

#include "compiler/check.h"
#include "fuzz/campaign/known_bugs.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/sandbox.h"
#include "fuzz/campaign/source.h"
#include "fuzz/triage/evidence.h"
#include "fuzz/triage/form.h"
#include "reports/files.h"
#include "reports/junit.h"
#include "reports/phrases.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;
using reports::counted;
using reports::TestResult;
using Outcome = TestResult::Outcome;

const reports::KnownBug* bug_with_case(const corpus::Case& test_case,
                                       const std::vector<reports::KnownBug>& bugs) {
  if (bugs.empty()) return nullptr;
  const auto is_it = [form = form_of(test_case)](auto& listed) {
    return listed.evidence.form == form;
  };
  const auto bug = std::ranges::find_if(
      bugs, [&](const reports::KnownBug& one) { return std::ranges::any_of(one.cases, is_it); });
  return bug == bugs.end() ? nullptr : &*bug;
}

TestResult result_of(const oracles::Verdict& verdict, const reports::KnownBug* known,
                     const reports::Environment& environment) {
  const std::string link = known != nullptr && !known->link.empty() ? " " + known->link : "";
  if (verdict.failure && known != nullptr) {
    return {.outcome = Outcome::Skipped, .reason = "a known bug" + link};
  }
  if (verdict.failure) {
    return {.outcome = Outcome::Failed,
            .reason = reports::symptom_of(*verdict.failure),
            .details = describe(*verdict.failure)};
  }
  if (!verdict.is_conclusive())
    return {.outcome = Outcome::Skipped, .reason = reports::why_unjudged(verdict)};
  std::string reason = counted(verdict.calls, "call");
  if (verdict.inconclusive > 0) reason += fmt::format(", {} inconclusive", verdict.inconclusive);
  if (verdict.declined > 0) reason += fmt::format(", {} declined", verdict.declined);
  if (known == nullptr) return {.reason = reason};
  for (const reports::KnownCase& listed : known->cases) {
    if (!reports::can_show_fix(environment, listed)) {
      return {.reason = fmt::format("{}, but it is a known bug of {}", reason,
                                    reports::platform_of(listed))};
    }
  }
  return {.reason = "a known bug that is fixed" + link};
}

void show(const TestResult& result, Log& log) {
  if (result.outcome == Outcome::Failed) {
    log.line(fmt::format("FAIL  {}\n{}", result.name, result.details));
  } else if (result.outcome != Outcome::Error) {
    log.line(fmt::format("{}  {} ({})", result.outcome == Outcome::Passed ? "pass" : "skip",
                         result.name, result.reason));
  }
}

}  // namespace

std::vector<fs::path> case_files(const std::vector<fs::path>& paths) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    std::error_code unreadable;  // Left for the loader to report.
    if (!fs::is_directory(path, unreadable)) {
      files.push_back(path);
      continue;
    }
    const std::size_t before = files.size();
    std::ranges::copy_if(files_under(path), std::back_inserter(files), is_case_file);
    if (files.size() == before) refuse("{}: the folder has no .fusion files", path.string());
  }
  return files;
}

Replayed replay(Testbed testbed, const ReplaySettings& settings) {
  const std::vector<fs::path> files = case_files(settings.paths);
  std::vector<reports::KnownBug> bugs;
  if (!settings.known_bugs.empty()) bugs = read_known_bugs(settings.known_bugs);
  if (!settings.junit.empty()) reports::require_room_for_junit(settings.junit);

  Log log(settings.log);
  log.line(fmt::format("Replaying {} against {}", counted(std::ssize(files), "case"),
                       reports::subject(testbed.environment)));
  fs::path running;
  double start = now();
  testbed.on_wait = [&] {
    log.status(
        [&] { return fmt::format("{}  {}", reports::duration(now() - start), running.string()); });
  };
  Sandbox sandbox(testbed);
  Sandbox for_culprits(testbed);  // What it runs must not come between the cases.
  std::optional<Sandbox> back_end;
  Activity unwatched;
  std::optional<WatchedRunner> runner;
  if (settings.in_process) runner.emplace(testbed, unwatched);
  if (!runner) sandbox.prepare({});  // A target that can't start is no fault of the first file.

  Replayed replayed;
  std::vector<TestResult> results;
  for (const fs::path& file : files) {
    running = file;
    start = now();
    TestResult result;
    try {
      corpus::Case test_case = corpus::load_case(file);
      const bool needs_back_end =
          test_case.program && testbed.is_own_compiler() && settings.back_end;
      if (needs_back_end && !back_end) back_end.emplace(settings.back_end());
      const oracles::Verdict verdict = unless_invalid(needs_back_end ? back_end->judge(test_case)
                                                      : runner       ? runner->judge(test_case)
                                                                     : sandbox.judge(test_case),
                                                      file);
      const reports::KnownBug* listed = bug_with_case(test_case, bugs);
      const bool may_be_known = verdict.failure && !bugs.empty();
      result = result_of(verdict,
                         may_be_known
                             ? recognize(test_case, *verdict.failure, bugs, for_culprits, testbed)
                             : listed,
                         (needs_back_end ? *back_end : sandbox).environment());
      if (result.outcome == Outcome::Failed && listed != nullptr)
        result.details +=
            "\nThe case is listed as a known bug, but this is another failure than the listed one.";
      if (result.outcome == Outcome::Failed) replayed.failures.push_back(*verdict.failure);
      if (result.outcome == Outcome::Skipped)
        ++(verdict.failure ? replayed.known : replayed.unjudged);
    } catch (const UserError& error) {
      result = {.outcome = Outcome::Error, .reason = error.what()};
      replayed.errors.emplace_back(error.what());
    }
    replayed.passed += result.outcome == Outcome::Passed ? 1 : 0;
    result.name = file.string();
    result.seconds = now() - start;
    show(results.emplace_back(std::move(result)), log);
  }
  log.line(fmt::format("{} passed, {} failed, {} skipped, {} invalid", replayed.passed,
                       replayed.failures.size(), replayed.known + replayed.unjudged,
                       replayed.errors.size()));
  const auto judged = std::ssize(replayed.failures) + replayed.passed + replayed.known;
  if (replayed.failures.empty() && replayed.errors.empty() &&
      reports::is_next_to_nothing(judged, std::ssize(files))) {
    replayed.errors.push_back(fmt::format("{} of {} could be judged, so this run shows nothing",
                                          judged, counted(std::ssize(files), "case")));
  }
  if (!settings.junit.empty()) {
    const std::string suite = testbed.environment.target + '.' + testbed.environment.device;
    reports::write_file(settings.junit, reports::print_junit(suite, results));
  }
  return replayed;
}

int bisect_status(const Replayed& replayed, std::string_view kind) {
  const auto is_sought = [&](const oracles::Failure& failure) {
    return kind.empty() || kind == name_of(failure.kind) || kind == kind_of(failure);
  };
  if (std::ranges::any_of(replayed.failures, is_sought)) return 1;
  const bool all_pass = replayed.failures.empty() && replayed.errors.empty() &&
                        replayed.known + replayed.unjudged == 0;
  return all_pass ? 0 : 125;
}

}  // namespace fissure::fuzz
