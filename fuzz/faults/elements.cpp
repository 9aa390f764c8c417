// Faults in random numbers, in accumulation, and in the formats of elements.
#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

using kernel::Code;
using kernel::Instruction;

// Right for a tensor that is drawn where it is used, in the order of the kernel's own axes.
void draw_by_position_in_the_kernel(Compilation& compilation, Body& body) {
  for (Term& term : body.terms) {
    if (term.kind != Term::Kind::Random) continue;
    term.index = flatten(variables(compilation.planning->algebra, body.axes), body.axes);
  }
}

void accumulate_without_atomics(Compilation& /*compilation*/, Scheduled& scheduled) {
  kernel::Kernel& kernel = scheduled.kernel;
  std::vector<Instruction> body;
  for (Instruction& store : kernel.body) {
    if (store.code == Code::Store && store.access == kernel::Access::Join) {
      const kernel::Type type = kernel.registers[store.operands[1]];
      const kernel::Reg old = add_register(kernel, type);
      const kernel::Reg joined = add_register(kernel, type);
      body.push_back({.code = Code::Load,
                      .slot = store.slot,
                      .result = old,
                      .predicate = store.predicate,
                      .operands = {store.operands[0]}});
      body.push_back({.code = Code::Compute,
                      .op = store.op,
                      .result = joined,
                      .operands = {old, store.operands[1]}});
      store.operands[1] = joined;
      store.access = kernel::Access::Plain;
    }
    body.push_back(std::move(store));
  }
  kernel.body = std::move(body);
}

/// Sends each cast from one dtype to another that `applies` to by way of a third.
void cast_by_way_of(Graph& graph, DType middle, bool (*applies)(DType from, DType to)) {
  for (int id = static_cast<int>(graph.steps.size()); id-- > 0;) {
    Step first = graph.steps[id];
    if (first.kind != Step::Kind::Compute || first.op != Op::Cast ||
        !applies(graph.steps[first.operands[0]].dtype, first.dtype)) {
      continue;
    }
    first.dtype = middle;
    graph.steps[insert_steps(graph, id, {first})].operands = {id};
  }
}

void extend_the_sign_of_bytes(Compilation& /*compilation*/, Graph& graph) {
  cast_by_way_of(graph, DType::I8,
                 [](DType from, DType to) { return from == DType::U8 && size_of(to) > 1; });
}

void convert_with_the_other_format(Compilation& /*compilation*/, Graph& graph) {
  cast_by_way_of(graph, DType::F8E5M2,
                 [](DType /*from*/, DType to) { return to == DType::F8E4M3; });
}

// As for a contiguous tensor, the imaginary parts lie half of the innermost stride further on.
void find_imaginary_parts_by_the_stride(Compilation& compilation, Body& body) {
  rebuild_believing(compilation, body, [&](int /*id*/, Buffer& buffer) {
    if (buffer.input < 0 || buffer.shape.size() < 2 ||
        !is_complex(compilation.node(compilation.fusion->inputs()[buffer.input].value).dtype)) {
      return;
    }
    const Size inner = buffer.strides[buffer.strides.size() - 2];
    if (inner != 0) buffer.strides.back() = inner / 2;
  });
}

// As the offsets of a sparse matrix would, they start with the first group's beginning.
void take_ends_for_starts(Compilation& compilation, Graph& graph) {
  for (int id = static_cast<int>(graph.steps.size()); id-- > 0;) {
    if (graph.steps[id].kind != Step::Kind::Library || graph.steps[id].op != Op::GroupedMatmul)
      continue;
    const int ends = graph.steps[id].operands[2];
    Step shifted = {.kind = Step::Kind::View,
                    .dtype = graph.steps[ends].dtype,
                    .shape = graph.steps[ends].shape,
                    .operands = {ends},
                    .origin = graph.steps[id].origin};
    shifted.map = {inside(variable(compilation.planning->algebra, 0, shifted.shape[0]) - Size(1),
                          shifted.shape[0])};
    graph.steps[insert_steps(graph, id, {shifted})].operands[2] = id;
  }
}

}  // namespace

Group random_faults() {
  return {"random numbers",
          {{"draw-follows-schedule",
            "A random number depends on the kernel's position, and not on its element's.",
            draw_by_position_in_the_kernel}}};
}

Group accumulation_faults() {
  return {
      "accumulation",
      {{"scatter-without-atomics",
        "An accumulating scatter loads, joins and stores, so repeated indices race.",
        accumulate_without_atomics},
       {"group-ends-shifted", "A grouped product takes each group's end from the group before it.",
        take_ends_for_starts}}};
}

Group format_faults() {
  return {
      "formats",
      {{"bytes-sign-extended", "A u8 is widened as if it were an i8.", extend_the_sign_of_bytes},
       {"fp8-in-other-format", "A cast to f8e4m3 rounds as one to f8e5m2 does.",
        convert_with_the_other_format},
       {"imaginary-part-by-stride",
        "An imaginary part is sought half a stride after its real part.",
        find_imaginary_parts_by_the_stride}}};
}

}  // namespace fissure::faults
