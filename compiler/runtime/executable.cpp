#include <fissure/executable.h>

#include "compiler/pipeline.h"
#include "compiler/runtime/inspect.h"
#include "compiler/runtime/plan_cache.h"
#include "compiler/runtime/run.h"
#include "compiler/shapes/arguments.h"

namespace fissure {
namespace {

/// Raised by a lookup that meets an index out of range.
class IndexFlag {
 public:
  std::int32_t* address(int device) {
    if (device == Place::kSimulator) return &on_host_;
    const std::scoped_lock lock(mutex_);
    if (!mapped_) {
      mapped_ = cuda::mapped_flag(device);
      for_gpus_ = mapped_.get();
    }
    return mapped_.get();
  }

  void raise() { std::atomic_ref<std::int32_t>(on_host_).store(1); }

  /// Throws if it was raised, and lowers it.
  void check() {
    const auto lower = [](std::int32_t* flag) {
      return flag != nullptr && std::atomic_ref(*flag) != 0 &&
             std::atomic_ref(*flag).exchange(0) != 0;
    };
    const bool on_gpu = lower(for_gpus_);
    if (lower(&on_host_) || on_gpu) {
      refuse("an earlier call met an index out of range; what depends on it is unspecified");
    }
  }

 private:
  std::int32_t on_host_ = 0;
  std::mutex mutex_;
  std::shared_ptr<std::int32_t> mapped_;
  std::atomic<std::int32_t*> for_gpus_ = nullptr;
};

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

std::vector<Result> Executable::execute(std::span<const Argument> arguments, Context& context) {
  state_->flag.check();
  const Place place = context.place();
  std::vector<std::int64_t> values;
  const std::shared_ptr<const Plan> plan = state_->cache.plan_for(arguments, place.device, values);
  std::int32_t* flag = plan->uses_flag ? state_->flag.address(place.device) : nullptr;
  std::vector<Result> results = run(
      *plan, {arguments, values.data(), context, place, flag, state_->cache.options.hook.get()});
  if (plan->raises_flag) state_->flag.raise();
  return results;
}

Explanation Executable::explain(std::span<const Argument> arguments, Place place) {
  check_signature(fusion(), arguments);
  const auto plan = make_plan(fusion(), state_->cache.options, arguments, place.device, true);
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
  return sources_of(
      *ExecutableAccess::cache_of(executable).plan_for(arguments, place.device, values));
}

std::vector<PlannedOutput> outputs_for(Executable& executable,
                                       std::span<const Argument> arguments) {
  std::vector<std::int64_t> values;
  const auto plan =
      ExecutableAccess::cache_of(executable).plan_for(arguments, Place::kSimulator, values);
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
