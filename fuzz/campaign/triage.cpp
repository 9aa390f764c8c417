#include "fuzz/campaign/triage.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>
#include <utility>

#include "compiler/check.h"
#include "fuzz/campaign/culprits.h"
#include "fuzz/campaign/diagnose.h"
#include "fuzz/campaign/inspector.h"
#include "fuzz/triage/evidence.h"
#include "fuzz/triage/examination.h"
#include "fuzz/triage/grouping.h"
#include "fuzz/triage/plainest_form.h"
#include "fuzz/triage/trigger.h"
#include "fuzz/triage/variations.h"
#include "reports/phrases.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;
using oracles::FailureKind;
using oracles::Verdict;
using reports::symptom_of;

// A failure that shows in each of the first few fresh processes is taken as reliable.
constexpr int kQuickTries = 2;
constexpr int kTriesForRate = 10;
constexpr std::size_t kOthersKept = 8;
// A case is searched for so many bugs, and for each with so many of the edits that remove the last.
constexpr std::size_t kMostBugsInACase = 3;
constexpr int kRemovalsTried = 3;
constexpr int kLongCase = 100;  // In ops. No generated case is, by default.

// What follows a reduction takes about as long as so many runs in a fresh process.
constexpr double kRunsAfterReducing = 30;
constexpr double kRunsAfterLearning = 4;

std::chrono::milliseconds until(double deadline) {
  return std::chrono::milliseconds(
      static_cast<std::int64_t>(std::max(deadline - now(), 0.0) * 1e3));
}

class Triage {
 public:
  Triage(const Testbed& testbed, const reports::Suspect& suspect, const TriageSettings& settings)
      : testbed_(testbed),
        suspect_(suspect),
        settings_(settings),
        finding_(untriaged(suspect, testbed.environment)),
        best_(corpus::parse_case(suspect.text, "the failing case")),
        steps_{best_},
        sandbox_(testbed) {}

  Triaged run() {
    try {
      investigate();
    } catch (const Stopped&) {
      cut_short_ = true;
    } catch (const Error& error) {
      finding_.failure.message += fmt::format("\n\nTriage was cut short: {}", error.what());
    }
    return conclude();
  }

 private:
  void investigate() {
    const double start = now();
    measure_rate(settings_.earlier.empty() ? kQuickTries : 1);
    seconds_per_run_ = (now() - start) / finding_.tries;
    set_deadline(kRunsAfterReducing);
    if (finding_.failures == 0 && find_earlier_cases()) measure_rate(kQuickTries);
    const bool can_be_reduced = finding_.failures > 0 && !is_invalid_case(suspect_.failure);
    const reports::Finding confirmed = finding_;
    if (can_be_reduced && settings_.reduces) shrink();
    finding_.evidence = evidence_of(best_, finding_.failure);
    if (can_be_reduced && !is_an_earlier_case()) {
      if (settings_.reduces) confirm_reduction(confirmed);
      if (!finding_.flaky() && before_.empty()) gather_evidence();
    }
    const bool is_recognized = recognize();
    // With more time it might have turned out to be known, so it goes back to wait.
    if (!is_recognized && !settings_.known.empty() && was_hurried()) throw Stopped();
    if (settings_.looks_for_more || known_bug_of(finding_, settings_.known) != nullptr)
      look_for_more();
    if (is_recognized || !settings_.reduces) return;
    if (testbed_.is_own_compiler() && !is_hang()) explain_into(finding_, testbed_, best_);
    if (settings_.sanitize) finding_.sanitizer = sanitize(testbed_, before_, best_);
    if (finding_.script.empty() || is_hang()) return;
    settings_.on_step("running repro.py");
    finding_.script_result = sandbox_.run_script(finding_.script);
  }

  void set_deadline(double runs_to_follow) {
    const double left = testbed_.deadline - now();
    const double kept_back = (runs_to_follow * seconds_per_run_) + 0.2;
    const double seconds = std::max(left - kept_back, left / 2);
    deadline_ = now() + std::min(settings_.seconds, seconds);
    is_short_of_time_ = seconds < settings_.seconds;
  }

  [[nodiscard]] bool was_hurried() const {
    return is_short_of_time_ && finding_.failures > 0 && !is_invalid_case(suspect_.failure) &&
           !finding_.flaky() && before_.empty() &&
           !(finding_.minimal && finding_.evidence.trigger.is_learned());
  }

  Triaged conclude() {
    finding_.reductions = 1;
    finding_.reduced = corpus::print_case(best_);
    finding_.ops = corpus::op_count(best_);
    finding_.elements = reports::largest_argument(best_);
    for (const Case& earlier : before_) finding_.before.push_back(corpus::print_case(earlier));
    if (!finding_.evidence.trigger.is_learned()) finding_.evidence = evidence_in(finding_);
    finding_.signature = signature_of(finding_.failure, finding_.evidence);
    return {std::move(finding_), std::move(others_), cut_short_};
  }

  // If this very case has been examined before, what was learned then holds for it.
  bool is_an_earlier_case() {
    const auto adopts = [&](const reports::Evidence& earlier) {
      const bool is_it = earlier.form == finding_.evidence.form && earlier.trigger.is_learned() &&
                         is_same_failure(earlier, finding_.evidence);
      if (is_it) finding_.evidence = earlier;
      return is_it;
    };
    const auto lists_it = [&](const reports::KnownBug& bug) {
      return std::ranges::any_of(bug.cases,
                                 [&](auto& one) { return !one.fixed && adopts(one.evidence); });
    };
    return before_.empty() &&
           (std::ranges::any_of(settings_.known, lists_it) ||
            std::ranges::any_of(settings_.earlier, adopts, &reports::Finding::evidence));
  }

  void gather_evidence() {
    if (!is_hang()) {
      settings_.on_step("looking for the pass at fault");
      find_culprits(sandbox_, testbed_, best_, finding_.evidence);
    }
    settings_.on_step("learning what the failure needs");
    set_deadline(kRunsAfterLearning);
    Sandbox impatient(impatient_testbed());
    Sandbox examiner(examining(testbed_));
    const bool examines = testbed_.is_own_compiler() && is_miscompilation(finding_.failure);
    if (examines) locate(examiner);
    Inspector inspector(sandbox_);
    // A crash takes what was traced with it. Of an error with frames only the rules are wanted,
    // since all that handles the error would differ from a passing edit.
    const bool traces = !testbed_.is_own_compiler() && !is_fatal(finding_.failure);
    const bool traces_edits = traces && finding_.evidence.frames.empty();
    const std::string identity = identity_of(finding_.failure);
    if (traces) inspector.judge_traced(best_, identity);
    bool is_complete = true;
    const auto judge_edit = [&](const Case& edited) -> std::optional<Verdict> {
      is_complete = is_complete && now() < deadline_;
      if (!is_complete) return std::nullopt;
      Verdict verdict = traces_edits ? inspector.judge_traced(edited, identity)
                        : examines   ? examiner.judge(edited)
                        : is_hang()  ? impatient.judge(edited)
                                     : judge_once(edited);
      const bool tells = verdict.failure ? !has_avoided_trigger(edited)
                                         : verdict.declined == 0 && verdict.is_conclusive();
      return tells ? std::optional(std::move(verdict)) : std::nullopt;
    };
    reports::Trigger trigger =
        learn_trigger(best_, latest_,
                      {.judge = judge_edit,
                       .is_thrifty = !testbed_.is_own_compiler() || is_hang(),
                       .amplifies = examines && testbed_.runner.device == DeviceKind::Simulator,
                       .switches = examines ? switches_by_reach() : std::vector<std::string>()});
    if (traces) finding_.functions = inspector.suspects();
    // What it was not seen to need, it might be taken not to need.
    if (is_complete) finding_.evidence.trigger = std::move(trigger);
  }

  void locate(Sandbox& examiner) {
    Verdict verdict = examiner.judge(best_);
    if (!is_same(verdict)) return;
    finding_.evidence.layer = stage_of(verdict);
    latest_ = std::move(verdict);
  }

  // Whether it is a known bug or an earlier finding.
  bool recognize() {
    if (known_bug_of(finding_, settings_.known) != nullptr) return true;
    const bool can_try_workarounds = finding_.failures > 0 && !finding_.flaky() && before_.empty();
    for (const reports::KnownBug& bug : settings_.known) {
      if (!can_try_workarounds || bug.is_fixed() ||
          !passes_with_workaround(bug, settings_.known_folder, sandbox_, testbed_, best_))
        continue;
      finding_.worked_around_by.insert(bug.name());
      return true;
    }
    return std::ranges::any_of(settings_.earlier, [&](const reports::Finding& earlier) {
      return has_same_cause(earlier.evidence, finding_.evidence);
    });
  }

  // The reducer may have left one bug for another, and a large case may have held two.
  void look_for_more() {
    const reports::Trigger& trigger = finding_.evidence.trigger;
    if (!trigger.is_learned() || is_hang() || suspect_.avoids.size() + 1 >= kMostBugsInACase)
      return;
    const auto lacks_it = [&](const Case& one) {
      return !may_have(properties_of(one), trigger) && !has_avoided_trigger(one);
    };
    std::vector<Case> candidates;
    std::copy_if(steps_.rbegin(), steps_.rend(), std::back_inserter(candidates), lacks_it);
    if (candidates.empty())
      std::ranges::copy_if(removals_from(steps_.front()), std::back_inserter(candidates), lacks_it);
    for (const Case& candidate : candidates | std::views::take(kRemovalsTried)) {
      const Verdict verdict = judge_once(candidate);
      if (!verdict.failure || !is_a_finding(*verdict.failure)) continue;
      keep_other(candidate, verdict)
          .avoids.push_back({.needs = trigger.needs, .symptoms = trigger.symptoms});
      return;
    }
  }

  [[nodiscard]] bool has_avoided_trigger(const Case& test_case) const {
    if (suspect_.avoids.empty()) return false;
    return std::ranges::any_of(suspect_.avoids,
                               [properties = properties_of(test_case)](auto& trigger) {
                                 return may_have(properties, trigger);
                               });
  }

  // The reducer's last steps and the edits that teach a trigger are much the same.
  Verdict judge_once(const Case& test_case) {
    constexpr int kSmallCase = 12;
    if (corpus::op_count(test_case) > kSmallCase) return sandbox_.judge(test_case);
    const std::string text = corpus::print_case(test_case);
    if (!verdicts_.contains(text)) verdicts_.emplace(text, sandbox_.judge(test_case));
    return verdicts_.at(text);
  }

  // Each step towards a smaller hang costs a timeout, so the steps get a shorter one.
  [[nodiscard]] Testbed impatient_testbed() const {
    Testbed impatient = testbed_;
    impatient.timeout = std::min(testbed_.timeout, std::max(testbed_.timeout / 10, 1.0));
    return impatient;
  }

  [[nodiscard]] bool is_hang() const { return suspect_.failure.kind == FailureKind::Hang; }

  [[nodiscard]] bool is_same(const Verdict& verdict) const {
    if (!verdict.failure || identity_of(*verdict.failure) != identity_of(finding_.failure))
      return false;
    // Under the simulator's checks, and when a long case is cut in half, a wrong value often turns
    // into a stray write, or the reverse.
    return testbed_.is_own_compiler() || corpus::op_count(best_) > kLongCase ||
           symptom_of(*verdict.failure) == symptom_of(finding_.failure);
  }

  static bool is_a_finding(const oracles::Failure& failure) {
    return !is_invalid_case(failure) && !lacks_resources(failure);
  }

  reports::Suspect& keep_other(const Case& test_case, const Verdict& verdict) {
    return others_.emplace_back(reports::Suspect{.text = corpus::print_case(test_case),
                                                 .failure = *verdict.failure,
                                                 .script = verdict.script,
                                                 .avoids = suspect_.avoids});
  }

  // Keeps the verdict if it does, and else the first case of each other symptom.
  bool fails_alike(const Case& test_case, const Verdict& verdict) {
    if (!verdict.failure || has_avoided_trigger(test_case)) return false;
    if (is_same(verdict)) {
      latest_ = verdict;
      return true;
    }
    const std::string symptom = symptom_of(*verdict.failure);
    const auto has_it = [&](auto& other) { return symptom_of(other.failure) == symptom; };
    if (is_a_finding(*verdict.failure) && others_.size() < kOthersKept &&
        std::ranges::none_of(others_, has_it))
      keep_other(test_case, verdict);
    return false;
  }

  // Of `best_`, from the latest verdict that failed alike.
  void describe_best() {
    finding_.failure = *latest_.failure;
    finding_.script = latest_.script;
  }

  Verdict judge_fresh(std::span<const Case> before, const Case& test_case) {
    constexpr std::size_t kBatch = 32;
    sandbox_.discard();
    std::string scripts;
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (i % kBatch == 0 && testbed_.is_own_compiler())
        sandbox_.prepare(before.subspan(i, std::min(kBatch, before.size() - i)));
      const std::string script = sandbox_.judge(before[i]).script;
      if (!script.empty()) scripts += script + "\n\n";
    }
    Verdict verdict = sandbox_.judge(test_case);
    verdict.script.insert(0, scripts);
    return verdict;
  }

  void measure_rate(int quick) {
    // A hang costs its whole timeout each time, and a slow target takes seconds to start.
    if (is_hang() || !testbed_.is_own_compiler()) quick = 1;
    settings_.on_step("confirming " + reports::counted(corpus::op_count(best_), "op"));
    int tries = 0;
    int failures = 0;
    for (; tries < (failures < tries ? kTriesForRate : quick); ++tries) {
      if (!fails_alike(best_, judge_fresh(before_, best_))) continue;
      ++failures;
      describe_best();
    }
    finding_.tries = tries;
    finding_.failures = failures;
  }

  // Replays ever more of what the worker ran before, and then drops all of it that is not needed.
  bool find_earlier_cases() {
    settings_.on_step("looking for earlier cases that the failure needs");
    std::vector<std::int64_t> positions;
    for (const reports::Range& range : suspect_.history) {
      for (std::int64_t at = range.begin; at < range.end; ++at) positions.push_back(at);
    }
    std::vector<Case> before;
    const auto suffices = [&](const std::vector<Case>& cases) {
      return is_same(judge_fresh(cases, best_));
    };
    do {
      if (before.size() == positions.size() || now() > deadline_) return false;
      const std::size_t count = std::min(4 * before.size() + 1, positions.size());
      before.clear();
      for (const std::int64_t at : std::span(positions).last(count)) {
        before.push_back(settings_.earlier_case(at));
      }
    } while (!suffices(before));

    for (std::size_t chunk = before.size(); chunk > 1;) {
      chunk = (chunk + 1) / 2;
      for (std::size_t at = 0; at < before.size() && chunk < before.size() && now() < deadline_;) {
        std::vector<Case> fewer = before;
        fewer.erase(fewer.begin() + at, fewer.begin() + std::min(at + chunk, fewer.size()));
        if (suffices(fewer)) {
          before = std::move(fewer);
        } else {
          at += chunk;
        }
      }
    }
    before_ = std::move(before);
    return true;
  }

  void shrink() {
    const double start = now();
    if (finding_.failure.kind == FailureKind::Slow) {
      shrink_while_slow();
    } else if (!before_.empty() || finding_.flaky()) {
      shrink_in_fresh_processes();
    } else if (is_hang()) {
      Sandbox sandbox(impatient_testbed());
      shrink_by([&](const Case& smaller) { return fails_alike(smaller, sandbox.judge(smaller)); });
    } else if (!testbed_.is_own_compiler()) {
      shrink_side_by_side();
    } else {
      if (testbed_.runner.device == DeviceKind::Cuda) shrink_on_simulator();
      shrink_to_plainest_form();
    }
    finding_.reduction_seconds = now() - start;
  }

  void confirm_reduction(const reports::Finding& confirmed) {
    measure_rate(settings_.earlier.empty() ? kQuickTries : 1);
    finding_.evidence = evidence_of(best_, finding_.failure);
    if (finding_.failures > 0) return;
    // The smaller case failed only in the reducer's well-used process.
    finding_ = confirmed;
    best_ = steps_.front();
    finding_.evidence = evidence_of(best_, finding_.failure);
  }

  ReducerSettings budget() {
    ReducerSettings budget{
        .time = until(deadline_), .interrupted = stop_requested, .batch = settings_.jobs};
    budget.on_progress = [this, start = now()](const Case& smaller) {
      best_ = steps_.emplace_back(smaller);
      describe_best();
      finding_.reduction_seconds = now() - start;
    };
    budget.on_attempt = [this](const Attempt& attempt) {
      settings_.on_step(fmt::format("reducing, at {} after {}",
                                    reports::counted(corpus::op_count(best_), "op"),
                                    reports::counted(attempt.earlier, "attempt")));
    };
    return budget;
  }

  void adopt(Reduction reduction) {
    best_ = std::move(reduction.reduced);
    finding_.minimal = reduction.minimal;
  }

  void shrink_by(const Predicate& still_fails) {
    adopt(reduce(Case(best_), still_fails, budget()));
  }

  // A case that ended just beyond its limit would pass on the next run, so it keeps half of its
  // distance, on a logarithmic scale.
  void shrink_while_slow() {
    shrink_by([this, least = std::sqrt(finding_.failure.excess)](const Case& smaller) {
      const Verdict verdict = judge_once(smaller);
      const bool is_too_close = is_same(verdict) && verdict.failure->excess < least;
      return !is_too_close && fails_alike(smaller, verdict);
    });
  }

  void shrink_to_plainest_form() {
    const auto fails = [&](const Case& smaller) {
      return fails_alike(smaller, judge_once(smaller));
    };
    shrink_by(fails);
    if (!finding_.minimal) return;
    const Case plainest = plainest_form(
        best_, [&](const Case& form) { return now() < deadline_ && fails(form); },
        [&](const Case& form) { return reduce(form, fails, {.time = until(deadline_)}).reduced; });
    if (!fails(plainest)) return;
    best_ = plainest;
    describe_best();
  }

  void shrink_in_fresh_processes() {
    const int repeats = finding_.flaky() ? 2 * finding_.tries / finding_.failures : 1;
    const auto fails = [&](std::span<const Case> before, const Case& test_case) {
      for (int i = 0; i < repeats; ++i) {
        if (fails_alike(test_case, judge_fresh(before, test_case))) return true;
      }
      return false;
    };
    shrink_by([&](const Case& candidate) { return fails(before_, candidate); });
    if (before_.size() != 1) return;
    const auto leads_to_it = [&](const Case& candidate) { return fails({&candidate, 1}, best_); };
    before_[0] = reduce(before_[0], leads_to_it, {.time = until(deadline_)}).reduced;
  }

  void shrink_side_by_side() {
    std::deque<Sandbox> more;
    for (int job = 1; job < settings_.jobs; ++job) more.emplace_back(testbed_.for_job(job));
    const auto sandbox = [&](std::size_t i) -> Sandbox& { return i == 0 ? sandbox_ : more[i - 1]; };
    const auto first_failing = [&](std::span<const Case> candidates) {
      for (std::size_t i = 0; i < candidates.size(); ++i) sandbox(i).submit(candidates[i]);
      std::optional<std::size_t> first;
      for (std::size_t i = 0; i < candidates.size(); ++i) {
        const Verdict verdict = sandbox(i).collect();
        if (!(first && is_same(verdict)) && fails_alike(candidates[i], verdict)) first = i;
      }
      return first;
    };
    adopt(reduce_in_batches(Case(best_), first_failing, budget()));
  }

  // An attempt on the GPU waits for NVRTC, and one on the simulator does not. Most bugs show on
  // both, though often with another symptom, so the GPU has the last word on the result.
  void shrink_on_simulator() {
    Testbed testbed = testbed_;
    testbed.runner.device = DeviceKind::Simulator;
    Sandbox simulator(testbed);
    const Verdict first = simulator.judge(best_);
    if (!first.failure) return;
    std::vector<Case> steps;
    reduce(
        best_,
        [&](const Case& candidate) {
          const Verdict verdict = simulator.judge(candidate);
          return verdict.failure && symptom_of(*verdict.failure) == symptom_of(*first.failure);
        },
        {.time = until(deadline_) / 2, .on_progress = [&](auto& step) { steps.push_back(step); }});
    // The last step that the GPU agrees with, by bisection.
    const auto end = std::ranges::partition_point(
        steps, [&](const Case& step) { return is_same(sandbox_.judge(step)); });
    if (end != steps.begin()) best_ = *std::prev(end);
  }

  const Testbed& testbed_;
  const reports::Suspect& suspect_;
  const TriageSettings& settings_;
  double deadline_ = 0;  // For reducing, and then for learning the trigger.
  double seconds_per_run_ = 0;
  bool is_short_of_time_ = false;  // The testbed's deadline has set `deadline_`.
  bool cut_short_ = false;

  reports::Finding finding_;
  Case best_;
  std::vector<Case> steps_;  // By which the reduction came to `best_`.
  Verdict latest_;
  std::map<std::string, Verdict> verdicts_;  // Of small cases in `sandbox_`, by their text.
  std::vector<Case> before_;
  std::vector<reports::Suspect> others_;
  Sandbox sandbox_;
};

}  // namespace

Triaged triage(const Testbed& testbed, const reports::Suspect& suspect,
               const TriageSettings& settings) {
  return Triage(testbed, suspect, settings).run();
}

}  // namespace fissure::fuzz
