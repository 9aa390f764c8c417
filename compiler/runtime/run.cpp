#include "compiler/runtime/run.h"

#include "compiler/hook.h"
#include "compiler/schedule/schedule.h"
#include "compiler/shapes/overlap.h"
#include "compiler/simulator/simulator.h"

namespace fissure {
namespace {

/// Before anything runs, so that a failure here leaves the inputs alone.
void load_functions(const Plan& plan) {
  if (plan.loaded.load(std::memory_order_acquire)) return;
  const std::scoped_lock lock(plan.loading);
  for (std::size_t i = plan.functions.size(); i < plan.tasks.size(); ++i) {
    const auto* call = std::get_if<Plan::KernelCall>(&plan.tasks[i].work);
    plan.functions.push_back(call != nullptr ? cuda::load(cuda::print(call->kernel), plan.device)
                                             : nullptr);
  }
  plan.loaded.store(true, std::memory_order_release);
}

class Execution {
 public:
  Execution(const Plan& plan, const Call& call)
      : plan_(plan), call_(call), buffers_(plan.bytes.size()) {
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      if (const auto* tensor = std::get_if<TensorRef>(&call.arguments[i]))
        buffers_[i].memory = {static_cast<std::byte*>(tensor->data), span_bytes(*tensor)};
    }
    if (plan.device == Place::kSimulator) {
      machine_.emplace(plan.description);
    } else {
      load_functions(plan);
    }
  }

  std::vector<Result> results() {
    for (std::size_t i = 0; i < plan_.tasks.size(); ++i) {
      const Plan::Task& task = plan_.tasks[i];
      for (const int number : task.allocate)
        allocate(buffers_[number], call_.values[plan_.bytes[number]]);
      if (const auto* library = std::get_if<Plan::Library>(&task.work)) {
        run_library(*library);
      } else {
        launch(i);
      }
      for (const int number : task.release) {
        if (machine_) machine_->forget(buffers_[number].memory);
        buffers_[number] = {};
      }
    }
    std::vector<Result> results;
    results.reserve(plan_.outputs.size());
    for (const auto& [view, input, is_input] : plan_.outputs) {
      results.push_back({is_input ? std::get<TensorRef>(call_.arguments[input]) : tensor_of(view),
                         input, is_input, buffers_[view.buffer].allocation});
    }
    return results;
  }

 private:
  struct Bound {
    kernel::Pointer memory;
    Allocation allocation;
  };

  void allocate(Bound& buffer, std::int64_t bytes) {
    buffer.allocation = call_.context.allocate(bytes);
    buffer.memory = {static_cast<std::byte*>(buffer.allocation.data), bytes};
    if (machine_) machine_->mark_unwritten(buffer.memory);
  }

  void launch(std::size_t number) {
    const Plan::Task& task = plan_.tasks[number];
    const auto& work = std::get<Plan::KernelCall>(task.work);
    kernel::Launch launch{call_.values[work.blocks]};
    launch.pointers.reserve(task.buffers.size());
    for (const int buffer : task.buffers) {
      launch.pointers.push_back(
          buffer == kFlagBuffer
              ? kernel::Pointer{reinterpret_cast<std::byte*>(call_.flag), sizeof(*call_.flag)}
              : buffers_[buffer].memory);
    }
    launch.scalars.reserve(work.scalars.size());
    for (const Slot slot : work.scalars) launch.scalars.push_back(call_.values[slot]);
    if (call_.hook != nullptr) call_.hook->show(launch);
    if (machine_) {
      machine_->run(work.kernel, launch);
    } else {
      cuda::launch(*plan_.functions[number], work.kernel, launch, call_.place);
    }
  }

  void run_library(const Plan::Library& library) {
    LibraryCall call{library.op, {}, library.attributes, tensor_of(library.result)};
    for (const Plan::View& operand : library.operands) call.operands.push_back(tensor_of(operand));
    call_.context.run_library(call);
    if (machine_) machine_->forget(buffers_[library.result.buffer].memory);
  }

  [[nodiscard]] TensorRef tensor_of(const Plan::View& view) const {
    return {buffers_[view.buffer].memory.data + call_.values[view.offset] * size_of(view.dtype),
            view.dtype, values_at(view.sizes, call_.values), values_at(view.strides, call_.values)};
  }

  const Plan& plan_;
  const Call& call_;
  std::vector<Bound> buffers_;
  std::optional<simulator::Machine> machine_;
};

}  // namespace

std::vector<Result> run(const Plan& plan, const Call& call) {
  std::vector<Result> results = Execution(plan, call).results();
  if (call.hook != nullptr) call.hook->show(Returned{call.arguments, results});
  return results;
}

}  // namespace fissure
