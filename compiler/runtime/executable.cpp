#include <fissure/executable.h>

#include "compiler/cuda/capture.h"
#include "compiler/pipeline.h"
#include "compiler/runtime/index_flag.h"
#include "compiler/runtime/inspect.h"
#include "compiler/runtime/plan_cache.h"
#include "compiler/runtime/run.h"
#include "compiler/shapes/arguments.h"

namespace fissure {
namespace {

std::vector<cuda::Source> sources_of(const Plan& plan) {
  std::vector<cuda::Source> sources;
  for (const Plan::Task& task : plan.tasks) {
    if (const auto* call = std::get_if<Plan::KernelCall>(&task.work))
      sources.push_back(cuda::print(call->kernel));
  }
  return sources;
}

}  // namespace

struct Executable::State {
  State(Fusion fusion, Options options) : cache(std::move(fusion), std::move(options)) {}
  PlanCache cache;
  IndexFlag flag;
};

struct ExecutableAccess {
  static PlanCache& cache_of(const Executable& executable) { return executable.state_->cache; }
};

Executable::Executable(Fusion fusion, Options options)
    : state_(std::make_unique<State>(std::move(fusion), std::move(options))) {}
Executable::Executable(Executable&& other) noexcept = default;
Executable& Executable::operator=(Executable&& other) noexcept = default;
Executable::~Executable() = default;

const Fusion& Executable::fusion() const { return state_->cache.fusion; }

std::vector<Result> Executable::execute(std::span<const Argument> arguments, Context& context,
                                        IndexCheck check) {
  const Place place = context.place();
  const cuda::Capture capture(place);
  std::vector<std::int64_t> values;
  const std::shared_ptr<const Plan> plan = state_->cache.plan_for(arguments, place, values);

  const bool on_gpu = place.device != Place::kSimulator;
  const bool defers = on_gpu && check == IndexCheck::Deferred;
  std::shared_ptr<std::int32_t> flag;
  if (plan->uses_flag) {
    flag = defers   ? state_->flag.word(place.device)
           : on_gpu ? cuda::mapped_flag(place.device)
                    : std::make_shared<std::int32_t>(0);
  }
  capture.keep(plan, flag);
  std::vector<Result> results = run(*plan, {arguments, values.data(), context, place, flag.get(),
                                            state_->cache.options.hook.get()});

  if (flag && on_gpu && !defers) cuda::synchronize(place);
  if ((flag && !defers && lower_flag(*flag)) || plan->raises_flag) {
    throw IndexOutOfRange("an index is out of range", std::move(results));
  }
  return results;
}

Explanation Executable::explain(std::span<const Argument> arguments, Place place) {
  check_signature(fusion(), arguments);
  const auto plan = make_plan(fusion(), state_->cache.options, arguments, place, true);
  Explanation explanation{.text = plan->explanation};
  for (cuda::Source& source : sources_of(*plan))
    explanation.kernels.push_back(std::move(source.text));
  return explanation;
}

void Executable::check_indices(Place place) {
  if (place.device != Place::kSimulator) cuda::synchronize(place);
  state_->flag.check();
}

std::vector<cuda::Source> sources_for(Executable& executable, std::span<const Argument> arguments,
                                      Place place) {
  std::vector<std::int64_t> values;
  return sources_of(*ExecutableAccess::cache_of(executable).plan_for(arguments, place, values));
}

std::vector<PlannedOutput> outputs_for(Executable& executable,
                                       std::span<const Argument> arguments) {
  std::vector<std::int64_t> values;
  const auto plan = ExecutableAccess::cache_of(executable).plan_for(arguments, {}, values);
  std::vector<PlannedOutput> outputs;
  outputs.reserve(plan->outputs.size());
  for (const auto& [view, input, is_input] : plan->outputs) {
    outputs.push_back({view.buffer, is_input, view.dtype, values_at(view.sizes, values.data()),
                       values_at(view.strides, values.data()), values[view.offset]});
  }
  return outputs;
}

std::set<std::string> features_reached(const Executable& executable) {
  return ExecutableAccess::cache_of(executable).features();
}

}  // namespace fissure
