#include "fuzz/triage/examination.h"

#include <cmath>

#include "compiler/hook.h"
#include "compiler/runtime/inspect.h"
#include "fuzz/triage/evidence.h"
#include "fuzz/triage/graph_interpreter.h"
#include "fuzz/triage/plan_properties.h"
#include "fuzz/triage/planned_arguments.h"
#include "fuzz/triage/stages.h"
#include "fuzz/triage/validation.h"

namespace fissure::fuzz {
namespace {

using oracles::Mismatch;

constexpr std::string_view kStageFeature = "first-wrong:";

bool is_allowed(const Scalar& value, const Mismatch::Element& element) {
  const auto as_number = [](const Scalar& scalar) {
    return std::visit([](auto number) { return static_cast<long double>(number); }, scalar);
  };
  if (std::isnan(as_number(value))) return element.nan_allowed;
  return element.allowed && as_number(element.allowed->first) <= as_number(value) &&
         as_number(value) <= as_number(element.allowed->second);
}

/// Follows the planning of one call.
class Auditor : public Hook {
 public:
  Auditor(const corpus::Call& call, const Mismatch* mismatch) : call_(call), mismatch_(mismatch) {}

  void on_product(StageProduct product) override {
    std::visit([&](auto* made) { see(*made); }, product);
  }

  std::string_view mistake;
  bool is_graph_in_doubt = false;

 private:
  template <typename Product>
  static void see(Product& /*product*/) {}

  void see(Graph& graph) { graph_ = &graph; }
  void see(const Segment& segment) { segment_ = &segment; }

  void see(Segmentation& segmentation) {
    validator_.emplace(*graph_, segmentation, call_);
    mistake = {};
    if (mismatch_ != nullptr && !mismatch_->examples.empty()) check_graph(segmentation);
  }

  void see(Body& body) {
    if (mistake.empty()) mistake = validator_->check(*segment_, body);
  }

  // The first wrong element is computed from the graph alone.
  void check_graph(const Segmentation& segmentation) {
    const std::string& tensor = mismatch_->tensor;
    const int number = std::stoi(tensor.substr(tensor.rfind(' ')));
    const std::vector<Sink>& sinks = graph_->sinks;
    auto sink = std::ranges::find(sinks, number, &Sink::target);
    if (tensor.starts_with("output")) {
      const int position = graph_->output_sinks.at(number);
      sink = position < 0 ? sinks.end() : sinks.begin() + position;
    } else if (sink == sinks.end()) {
      mistake = stages::kMissingUpdate;
    }
    const Mismatch::Element& element = mismatch_->examples.front();
    std::optional<Scalar> value;
    if (sink != sinks.end() && sink->step >= 0 && sink->shape.size() == element.index.size())
      value = interpret(*graph_, segmentation.buffers, call_, sink->step, element.index);
    is_graph_in_doubt = !value;
    if (value && !is_allowed(*value, element)) mistake = stages::kGraph;
  }

  const corpus::Call& call_;
  const Mismatch* mismatch_;
  const Graph* graph_ = nullptr;
  const Segment* segment_ = nullptr;
  std::optional<Validator> validator_;
};

std::string_view audit(const corpus::Case& test_case, const corpus::Call& call,
                       const oracles::Failure* failure, const std::shared_ptr<Hook>& faults,
                       Properties& properties) {
  const bool has_wrong_value = failure != nullptr && failure->mismatch;
  const auto auditor =
      std::make_shared<Auditor>(call, has_wrong_value ? &*failure->mismatch : nullptr);
  Options options = test_case.options;
  options.hook = chain(faults, chain(observe_plans(properties), auditor));
  try {
    Executable executable(test_case.fusion, options);
    outputs_for(executable, PlannedArguments(test_case.fusion, call).get());
  } catch (const Error&) {
    return {};  // An error says for itself where it arose.
  }
  if (!auditor->mistake.empty() || failure == nullptr) return auditor->mistake;
  return auditor->is_graph_in_doubt ? std::string_view() : stages::kScheduling;
}

}  // namespace

oracles::Verdict examine(const corpus::Case& test_case,
                         const std::function<oracles::Verdict(const corpus::Case&)>& judge,
                         const std::shared_ptr<Hook>& faults) {
  oracles::Verdict verdict = judge(test_case);
  if (test_case.program || test_case.calls.empty()) return verdict;
  const std::optional<oracles::Failure>& failure = verdict.failure;
  const corpus::Call& call = failure ? test_case.calls.at(failure->call) : test_case.calls.back();
  if (call.must_refuse) return verdict;
  std::string_view stage =
      audit(test_case, call, failure ? &*failure : nullptr, faults, verdict.features);
  if (failure && !is_miscompilation(*failure)) stage = {};
  if (failure && failure->call > 0) {
    corpus::Case alone = test_case;
    alone.calls = {call};
    if (!judge(alone).failure) stage = stages::kPlanReuse;
  }
  if (!stage.empty()) verdict.features.insert(std::string(kStageFeature).append(stage));
  return verdict;
}

std::string stage_of(const oracles::Verdict& verdict) {
  const auto feature = verdict.features.lower_bound(std::string(kStageFeature));
  const bool has_one = feature != verdict.features.end() && feature->starts_with(kStageFeature);
  return has_one ? feature->substr(kStageFeature.size()) : "";
}

}  // namespace fissure::fuzz
