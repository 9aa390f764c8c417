#include "compiler/runtime/plan_builder.h"

namespace fissure {
namespace {

Plan::View view_of(SizeProgramBuilder& program, int buffer, DType dtype, const Strided& view) {
  // An axis of size 1 may have any stride, and gets the one that its neighbour suggests.
  Sizes strides = view.strides;
  for (std::size_t axis = strides.size(); axis-- > 0;) {
    if (view.shape[axis] != 1 || strides[axis] != 0) continue;
    strides[axis] = axis + 1 < strides.size() ? strides[axis + 1] * view.shape[axis + 1] : 1;
  }
  return {buffer, dtype, program.slots_of(view.shape), program.slots_of(strides),
          program.slot_of(view.offset)};
}

Plan::View whole(SizeProgramBuilder& program, const Segmentation& segmentation, int number,
                 DType dtype) {
  Strided view = {segmentation.buffers[number].shape, segmentation.buffers[number].strides};
  if (is_complex(dtype)) {
    view.shape.pop_back();
    view.strides.pop_back();
    for (Size& stride : view.strides) stride = stride / 2;
  }
  return view_of(program, number, dtype, view);
}

Plan::Task library_task(SizeProgramBuilder& program, const Graph& graph,
                        const Segmentation& segmentation, const Stage& stage) {
  const Step& step = graph.steps[stage.step];
  Plan::Library library{step.op,
                        step.axes,
                        {},
                        whole(program, segmentation, segmentation.homes[stage.step], step.dtype)};
  std::vector<int> buffers{library.result.buffer};
  for (std::size_t i = 0; i < step.operands.size(); ++i) {
    const Step& operand = graph.steps[step.operands[i]];
    buffers.push_back(segmentation.homes[stage.reads[i].step]);
    const Buffer& base = segmentation.buffers[buffers.back()];
    library.operands.push_back(
        view_of(program, buffers.back(), operand.dtype,
                compose({base.shape, base.strides}, stage.reads[i].at, operand.shape)));
  }
  return {std::move(library), std::move(buffers)};
}

bool writes_input(const Plan::Task& task, std::size_t arguments) {
  const auto* call = std::get_if<Plan::KernelCall>(&task.work);
  if (call == nullptr) return false;
  auto number = task.buffers.begin();
  for (const kernel::Buffer& buffer : call->kernel.buffers) {
    if (buffer.space != kernel::Space::Global) continue;
    if (const int used = *number++; !buffer.read_only && used != kFlagBuffer && used < arguments)
      return true;
  }
  return false;
}

/// A buffer lives from its first use to its last, except that nothing is allocated once an input
/// has been written: running out of memory must leave the inputs as they were.
void plan_lifetimes(Plan& plan, std::size_t arguments) {
  std::vector<int> last_use(plan.bytes.size(), -1);
  int latest = 0;
  for (int i = 0; i < plan.tasks.size(); ++i) {
    if (i == latest + 1 && !writes_input(plan.tasks[latest], arguments)) latest = i;
    for (const int buffer : plan.tasks[i].buffers) {
      plan.uses_flag |= buffer == kFlagBuffer;
      if (buffer < static_cast<int>(arguments)) continue;
      if (last_use[buffer] < 0) plan.tasks[latest].allocate.push_back(buffer);
      last_use[buffer] = i;
    }
  }
  for (const Plan::Output& output : plan.outputs) last_use[output.view.buffer] = -1;
  for (int buffer = 0; buffer < last_use.size(); ++buffer) {
    if (last_use[buffer] >= 0) plan.tasks[last_use[buffer]].release.push_back(buffer);
  }
}

}  // namespace

void build_plan(Plan& plan, const Fusion& fusion, const Aliases& aliases, const Graph& graph,
                const Segmentation& segmentation, std::vector<Work> work,
                std::span<const Guard> guards) {
  // Guards come first, so that a plan that doesn't fit is given up early.
  SizeProgramBuilder program;
  for (const Guard& guard : guards) program.check(guard);

  for (Work& item : work) {
    if (auto* scheduled = std::get_if<Scheduled>(&item)) {
      plan.tasks.push_back(
          {Plan::KernelCall{std::move(scheduled->kernel), program.slot_of(scheduled->blocks),
                            program.slots_of(scheduled->scalars)},
           std::move(scheduled->buffers)});
    } else {
      plan.tasks.push_back(
          library_task(program, graph, segmentation, *std::get<const Stage*>(item)));
    }
  }
  for (std::size_t i = 0; i < aliases.outputs.size(); ++i) {
    const auto& [input, is_input, view] = aliases.outputs[i];
    const DType dtype = fusion[fusion.outputs()[i].value].dtype;
    plan.outputs.push_back({input >= 0
                                ? view_of(program, input, dtype, view)
                                : whole(program, segmentation,
                                        segmentation.sink_buffers[graph.output_sinks[i]], dtype),
                            input, is_input});
  }

  plan.bytes.resize(segmentation.buffers.size());
  plan_lifetimes(plan, fusion.inputs().size());
  for (const Plan::Task& task : plan.tasks) {
    for (const int number : task.allocate) {
      const Buffer& buffer = segmentation.buffers[number];
      plan.bytes[number] = program.slot_of(product_of(buffer.shape) * size_of(buffer.dtype));
    }
  }
  plan.raises_flag = graph.index_out_of_range;
  plan.program = program.finish();
}

}  // namespace fissure
