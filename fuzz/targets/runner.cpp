#include "fuzz/runner.h"

#include "compiler/check.h"
#include "fuzz/generator/side_by_side.h"
#include "fuzz/targets/target.h"
#include "fuzz/targets/timed_cases.h"
#include "oracles/reference.h"
#include "oracles/resources.h"

namespace fissure::fuzz {
namespace {

constexpr const char* kFailsAtBaseline = "it fails without the target's own code too";

using oracles::Outcome;
using oracles::Verdict;
using Group = BatchResults::Group;

// Generated tensors get this share of the budget each, which leaves room for a few dozen doubles.
constexpr std::int64_t kBudgetPerElement = 256;

bool is_error(const oracles::Failure& failure) {
  return failure.kind >= oracles::FailureKind::RefusedValid;
}

class TargetRunner : public Runner {
 public:
  TargetRunner(std::unique_ptr<Target> target, const RunnerSettings& settings)
      : target_(std::move(target)),
        runner_settings_(settings),
        settings_{target_->contract(), settings.tensor_bytes, settings.always_bound} {}

  TargetFacts facts(GeneratorSettings wanted) override {
    const std::int64_t affordable =
        std::max<std::int64_t>(settings_.tensor_bytes / kBudgetPerElement, 1);
    wanted.max_elements = std::min(wanted.max_elements, affordable);
    wanted.large_elements = std::min(wanted.large_elements, affordable);
    TargetFacts facts = target_->facts();
    facts.generator = target_->supported(std::move(wanted));
    return facts;
  }

  [[nodiscard]] std::vector<std::pair<std::string, corpus::Case>> remedies(
      const corpus::Case& test_case) const override {
    return target_->remedies(test_case);
  }

  void prepare(std::span<const corpus::Case> cases) override {
    if (std::ranges::any_of(cases, corpus::is_timed)) return;
    target_->prepare(cases);
    batch_ = target_->run_together(cases);
    members_.clear();
    waiting_.clear();
    if (batch_.finished.empty() && batch_.failed.empty()) return;
    members_.assign(cases.begin(), cases.end());
    for (std::size_t i = 0; i < cases.size(); ++i)
      waiting_.emplace(corpus::print_case(cases[i]), i);
  }

  Verdict judge(const corpus::Case& test_case) override {
    if (corpus::is_timed(test_case)) {
      return judge_timed(test_case, *target_, std::bind_front(&TargetRunner::peer, this),
                         runner_settings_);
    }
    if (waiting_.empty()) return judge_alone(test_case);
    const auto member = waiting_.extract(corpus::print_case(test_case));
    return member ? judge_member(member.mapped()) : judge_alone(test_case);
  }

  std::string run_script(const std::string& script) override { return target_->run_script(script); }
  std::string inspect(const std::string& question) override { return target_->inspect(question); }

 private:
  using MakeCall = std::function<Outcome(int call, const oracles::Inputs&)>;

  Target& peer(const std::string& name) {
    if (!peers_.contains(name)) {
      if (!runner_settings_.server_of_peer) refuse("only the command `fissure` can time a peer");
      peers_.emplace(name, make_python_target({.target = name,
                                               .device = runner_settings_.device,
                                               .server = runner_settings_.server_of_peer(name)}));
    }
    return *peers_.at(name);
  }

  // A case that fails in company is run alone. Only if the company is needed is it the finding.
  Verdict judge_member(std::size_t position) {
    const corpus::Case& test_case = members_[position];
    const auto finished = batch_.finished.find(position);
    const bool has_results = finished != batch_.finished.end();
    const Verdict together =
        has_results
            ? judge_calls(test_case, [&](int call, auto&) { return finished->second.calls[call]; })
            : Verdict();
    Verdict verdict = has_results && !together.failure ? together : judge_alone(test_case);
    if (verdict.failure || verdict.declined > 0) {
      std::erase_if(batch_.failed,
                    [&](const Group& group) { return std::ranges::count(group, position) > 0; });
      return verdict;
    }
    if (together.failure && !blame(finished->second.company, verdict)) {
      verdict.failure = together.failure;
      verdict.failure->message += "\nThis was seen once, when it was compiled beside other cases.";
    }
    // Halves come after the whole, and are smaller cases.
    for (auto group = batch_.failed.rbegin(); group != batch_.failed.rend() && !verdict.failure;
         ++group) {
      if (group->back() == position) blame(*group, verdict);
    }
    return verdict;
  }

  // Whether the failure shows again in one case made of the group, if only as the baseline's.
  bool blame(const Group& group, Verdict& verdict) {
    std::vector<corpus::Case> cases;
    for (const std::size_t position : group) cases.push_back(members_[position]);
    const corpus::Case joined = side_by_side(cases);
    Verdict joint = judge_alone(joined);
    if (!joint.failure) return joint.declines.contains(kFailsAtBaseline);
    verdict.failure = std::move(joint.failure);
    verdict.script = std::move(joint.script);
    verdict.culprit = corpus::print_case(joined);
    return true;
  }

  Verdict judge_alone(const corpus::Case& test_case) {
    Verdict verdict = judge_as_it_is(test_case);
    const auto baseline = verdict.failure ? target_->baseline(test_case) : std::nullopt;
    if (!baseline) return verdict;
    const std::optional<oracles::Failure> failure = judge_as_it_is(*baseline).failure;
    if (!failure || failure->call != verdict.failure->call) return verdict;
    // Values are judged before strides, so the baseline has these values right.
    if (failure->kind == oracles::FailureKind::WrongLayout &&
        verdict.failure->kind == oracles::FailureKind::WrongValue)
      return verdict;
    // A graph that is reused for a call which it does not fit is wrong, and a target may refuse it.
    const bool is_stale = failure->call > 0 && !is_error(*failure);
    // Strides are given to the target, so they are its fault only if the baseline has them right.
    const bool is_given = verdict.failure->kind == oracles::FailureKind::WrongLayout;
    if (is_error(*failure) != is_error(*verdict.failure) && !is_stale && !is_given) return verdict;
    verdict.failure.reset();
    ++verdict.declined;
    ++verdict.declines[kFailsAtBaseline];
    return verdict;
  }

  Verdict judge_as_it_is(const corpus::Case& test_case) {
    target_->begin_case();
    Verdict verdict = judge_calls(
        test_case, [&](int call, auto& inputs) { return target_->run(test_case, call, inputs); });
    verdict.features = target_->features();
    verdict.script = target_->script(test_case, verdict.failure);
    return verdict;
  }

  Verdict judge_calls(const corpus::Case& test_case, const MakeCall& run) {
    Verdict verdict;
    try {
      while (verdict.calls < test_case.calls.size() && !verdict.failure) {
        judge_next_call(test_case, run, verdict);
      }
    } catch (const Hang& hang) {
      verdict.failure = failure_of(hang);
      verdict.failure->call = verdict.calls;
    } catch (...) {
      oracles::rethrow_if_out_of_resources();
      throw;
    }
    return verdict;
  }

  void judge_next_call(const corpus::Case& test_case, const MakeCall& run, Verdict& verdict) {
    const int number = verdict.calls;
    const corpus::Call& call = test_case.calls[number];
    require_within_budget(test_case, number, settings_.tensor_bytes);
    const oracles::Inputs inputs = oracles::inputs_of(call);
    if (test_case.program) return oracles::count_program_call(inputs, run(number, inputs), verdict);
    oracles::Judge judge(test_case.fusion, inputs, settings_);
    if (judge.objection() && !call.must_refuse) {
      refuse("call {} is invalid, and is not marked as one to refuse: {}", number,
             *judge.objection());
    }
    if (!judge.objection() && call.must_refuse) {
      refuse("call {} is marked as one to refuse, but is valid", number);
    }
    const bool needs_checks = judge.objection() || judge.meets_bad_index();
    judge.judge(needs_checks && !settings_.contract.checks_calls
                    ? Outcome{Outcome::Kind::Declined, "the target does not check its calls"}
                    : run(number, inputs),
                verdict);
  }

  std::unique_ptr<Target> target_;
  RunnerSettings runner_settings_;
  oracles::JudgeSettings settings_;
  std::map<std::string, std::unique_ptr<Target>> peers_;

  // Of the latest batch that the target has run.
  BatchResults batch_;
  std::vector<corpus::Case> members_;
  std::map<std::string, std::size_t> waiting_;  // Not yet judged, by their text.
};

}  // namespace

double bytes_of(const corpus::Call& call) {
  double bytes = 0;
  for (const corpus::Storage& storage : call.storages)
    bytes += static_cast<double>(storage.elements) * size_of(storage.dtype);
  return bytes;
}

void require_within_budget(const corpus::Case& test_case, int call, std::int64_t tensor_bytes) {
  if (bytes_of(test_case.calls[call]) <= tensor_bytes) return;
  throw oracles::OutOfResources(
      oracles::OutOfResources::Cause::Budget,
      fmt::format("call {} needs more than the budget of {} tensor bytes", call, tensor_bytes));
}

oracles::Failure failure_of(const Hang& hang) {
  return {.kind = oracles::FailureKind::Hang,
          .check = "target",
          .message = fmt::format("There was no result after {:.3g} s.", hang.seconds)};
}

std::unique_ptr<Runner> make_runner(const RunnerSettings& settings) {
  std::unique_ptr<Target> target =
      settings.target == "fissure" ? make_fissure_target(settings) : make_python_target(settings);
  oracles::keep_libtorch_to_one_thread();
  return std::make_unique<TargetRunner>(std::move(target), settings);
}

}  // namespace fissure::fuzz
