#include "fuzz/campaign/triage.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "compiler/check.h"
#include "fuzz/campaign/diagnose.h"
#include "fuzz/generator/features.h"
#include "fuzz/reducer/reducer.h"
#include "reports/phrases.h"
#include "reports/signature.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;
using oracles::FailureKind;
using oracles::Verdict;
using reports::names_its_bucket;
using reports::symptom_of;

// A failure that shows in each of the first few fresh processes is taken as reliable.
constexpr int kQuickTries = 2;
constexpr int kTriesForRate = 10;
constexpr std::size_t kOthersKept = 8;
constexpr int kLongCase = 100;  // In ops. No generated case is, by default.

// What follows a reduction takes about as long as so many runs in a fresh process.
constexpr double kRunsAfterReducing = 6;

std::chrono::milliseconds until(double deadline) {
  return std::chrono::milliseconds(
      static_cast<std::int64_t>(std::max(deadline - now(), 0.0) * 1e3));
}

class Triage {
 public:
  Triage(const Rig& rig, const reports::Suspect& suspect, const TriageSettings& settings)
      : rig_(rig),
        suspect_(suspect),
        settings_(settings),
        symptom_(symptom_of(suspect.failure)),
        finding_(reports::untriaged(suspect, rig.environment)),
        best_(corpus::parse_case(suspect.text, "the failing case")),
        features_(suspect.features),
        sandbox_(rig) {}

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
    measure_rate();
    const double kept_back = kRunsAfterReducing * (now() - start) / finding_.tries + 0.2;
    const double left = rig_.deadline - now();
    deadline_ = now() + std::min(settings_.seconds, std::max(left - kept_back, left / 2));
    if (finding_.failures == 0 && find_earlier_cases()) measure_rate();
    if (finding_.failures > 0 && !is_invalid_case(suspect_.failure)) {
      shrink();
      if (!finding_.flaky() && before_.empty() && !is_hang()) find_cures();
    }
    if (settings_.sanitize) finding_.sanitizer = sanitize(rig_, before_, best_);
    if (rig_.is_own_compiler() && !is_hang()) explain_into(finding_, rig_, best_);
    if (finding_.script.empty() || is_hang()) return;
    settings_.on_step("running repro.py");
    finding_.script_result = sandbox_.run_script(finding_.script);
  }

  Triaged conclude() {
    finding_.reductions = 1;
    finding_.reduced = corpus::print_case(best_);
    finding_.ops = best_.fusion.op_count();
    finding_.elements = reports::largest_argument(best_);
    for (const Case& earlier : before_) finding_.before.push_back(corpus::print_case(earlier));
    // What is left of a case says something only if the case was reduced.
    const bool by_symptom =
        names_its_bucket(suspect_.failure) || finding_.failures == 0 || cut_short_;
    finding_.signature = by_symptom ? symptom_ : signature_of(finding_, best_, features_);
    // A feature that the reduction brought in, such as rank 0, says nothing of the bug.
    std::erase_if(features_, [&](const std::string& name) {
      return names_its_bucket(suspect_.failure) || !suspect_.features.contains(name);
    });
    finding_.patterns[symptom_] = {features_};
    return {std::move(finding_), std::move(others_), cut_short_};
  }

  [[nodiscard]] bool is_hang() const { return suspect_.failure.kind == FailureKind::Hang; }

  [[nodiscard]] bool is_same(const Verdict& verdict) const {
    if (!verdict.failure) return false;
    // Cutting a long case in half often turns a wrong value into a stray write, or the reverse.
    const auto is_wrong_code = [](auto& failure) {
      return reports::signature_kind(failure) == reports::kWrongResult;
    };
    if (best_.fusion.op_count() > kLongCase && is_wrong_code(*verdict.failure) &&
        is_wrong_code(finding_.failure))
      return true;
    return symptom_of(*verdict.failure) == symptom_of(finding_.failure);
  }

  static std::set<std::string> features_of(const Case& test_case, const Verdict& verdict) {
    std::set<std::string> features = case_features(test_case);
    features.insert(verdict.features.begin(), verdict.features.end());
    return features;
  }

  // Keeps the verdict if it does, and else the first case of each other symptom.
  bool fails_alike(const Case& test_case, const Verdict& verdict) {
    if (!verdict.failure) return false;
    if (is_same(verdict)) {
      latest_ = verdict;
      return true;
    }
    const std::string symptom = symptom_of(*verdict.failure);
    const auto has_it = [&](auto& other) { return symptom_of(other.failure) == symptom; };
    if (!is_invalid_case(*verdict.failure) && !lacks_resources(*verdict.failure) &&
        others_.size() < kOthersKept && std::ranges::none_of(others_, has_it)) {
      others_.push_back({.text = corpus::print_case(test_case),
                         .failure = *verdict.failure,
                         .features = features_of(test_case, verdict),
                         .script = verdict.script});
    }
    return false;
  }

  // Of `best_`, from the latest verdict that failed alike.
  void describe_best() {
    finding_.failure = *latest_.failure;
    finding_.script = latest_.script;
    features_ = features_of(best_, latest_);
  }

  Verdict judge_fresh(std::span<const Case> before, const Case& test_case) {
    constexpr std::size_t kBatch = 32;
    sandbox_.discard();
    std::string scripts;
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (i % kBatch == 0 && rig_.is_own_compiler())
        sandbox_.prepare(before.subspan(i, std::min(kBatch, before.size() - i)));
      const std::string script = sandbox_.judge(before[i]).script;
      if (!script.empty()) scripts += script + "\n\n";
    }
    Verdict verdict = sandbox_.judge(test_case);
    verdict.script.insert(0, scripts);
    return verdict;
  }

  void measure_rate() {
    // A hang costs its whole timeout each time, and a slow target takes seconds to start.
    const int quick = is_hang() || !rig_.is_own_compiler() ? 1 : kQuickTries;
    settings_.on_step("confirming " + reports::counted(best_.fusion.op_count(), "op"));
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
    const reports::Finding confirmed = finding_;
    const Case original = best_;
    if (!before_.empty() || finding_.flaky()) {
      shrink_in_fresh_processes();
    } else if (is_hang()) {
      // Each step towards a smaller hang costs a timeout, so the steps get a shorter one.
      Rig impatient = rig_;
      impatient.timeout = std::min(rig_.timeout, std::max(rig_.timeout / 10, 1.0));
      Sandbox sandbox(impatient);
      shrink_by([&](const Case& smaller) { return fails_alike(smaller, sandbox.judge(smaller)); });
    } else if (!rig_.is_own_compiler()) {
      shrink_side_by_side();
    } else {
      if (rig_.runner.device == DeviceKind::Cuda) shrink_on_simulator();
      shrink_by([&](const Case& smaller) { return fails_alike(smaller, sandbox_.judge(smaller)); });
    }
    finding_.reduction_seconds = now() - start;

    measure_rate();
    if (finding_.failures > 0) return;
    // The smaller case failed only in the reducer's well-used process.
    finding_ = confirmed;
    best_ = original;
  }

  ReducerSettings budget() {
    ReducerSettings budget{
        .time = until(deadline_), .interrupted = stop_requested, .batch = settings_.jobs};
    budget.on_progress = [this, start = now()](const Case& smaller) {
      best_ = smaller;
      describe_best();
      finding_.reduction_seconds = now() - start;
    };
    budget.on_attempt = [this](const Attempt& attempt) {
      settings_.on_step(fmt::format("reducing, at {} after {}",
                                    reports::counted(best_.fusion.op_count(), "op"),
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
    for (int job = 1; job < settings_.jobs; ++job) more.emplace_back(rig_.for_job(job));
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
    Rig rig = rig_;
    rig.runner.device = DeviceKind::Simulator;
    Sandbox simulator(rig);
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

  void find_cures() {
    settings_.on_step("looking for what cures it");
    const bool own = rig_.is_own_compiler();
    for (const auto& [name, changed] : own ? switched_off(best_) : sandbox_.remedies(best_)) {
      const Verdict verdict = sandbox_.judge(changed);
      if (verdict.failure || verdict.declined > 0) continue;
      finding_.cures.push_back(name);
      if (!own) return;  // Each of another target's remedies includes those before it.
    }
  }

  const Rig& rig_;
  const reports::Suspect& suspect_;
  const TriageSettings& settings_;
  const std::string symptom_;
  double deadline_ = 0;  // For reducing.
  bool cut_short_ = false;

  reports::Finding finding_;
  Case best_;
  std::set<std::string> features_;  // Of `best_`.
  Verdict latest_;
  std::vector<Case> before_;
  std::vector<reports::Suspect> others_;
  Sandbox sandbox_;
};

}  // namespace

Triaged triage(const Rig& rig, const reports::Suspect& suspect, const TriageSettings& settings) {
  return Triage(rig, suspect, settings).run();
}

}  // namespace fissure::fuzz
