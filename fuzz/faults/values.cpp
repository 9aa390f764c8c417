// Faults in what crosses a segment boundary, and in types, constants and NaN.
#include <algorithm>

#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

using kernel::Code;
using kernel::Instruction;

void store_intermediates_as_halves(Compilation& compilation, Body& body) {
  const std::vector<Buffer>& buffers = *compilation.buffers;
  const auto half = std::ranges::find_if(
      buffers, [](const Buffer& buffer) { return buffer.input >= 0 && is_half(buffer.dtype); });
  if (half == buffers.end()) return;
  for (int id = static_cast<int>(body.terms.size()); id-- > 0;) {
    Term store = body.terms[id];
    if (store.kind != Term::Kind::Store || store.dtype != DType::F32 ||
        std::ranges::count(compilation.segmentation->sink_buffers, store.buffer) > 0) {
      continue;
    }
    // Terms are known by their numbers, so the new ones go where the store was, and last.
    body.terms[id] = {Term::Kind::Compute, half->dtype, Op::Cast, store.operands};
    body.terms.push_back({Term::Kind::Compute, DType::F32, Op::Cast, {id}});
    store.operands = {static_cast<int>(body.terms.size()) - 1};
    body.terms.push_back(std::move(store));
  }
}

void lose_scalars_after_first_segment(Compilation& compilation, Body& body) {
  if (compilation.segment == &compilation.segmentation->segments.front()) return;
  for (Term& term : body.terms) {
    if (term.kind == Term::Kind::Uniform && !term.size.is_literal()) term.size = 0;
  }
}

void fold_all_cast_chains(Compilation& compilation, Graph& graph) {
  if (!compilation.planning->switches.on(Pass::Casts)) return;
  const auto is_cast = [](const Step& step) {
    return step.kind == Step::Kind::Compute && step.op == Op::Cast;
  };
  for (Step& step : graph.steps) {
    if (is_cast(step) && is_cast(graph.steps[step.operands[0]])) {
      step.operands = graph.steps[step.operands[0]].operands;
    }
  }
}

void compare_instead_of_maximum(Compilation& /*compilation*/, Scheduled& scheduled) {
  kernel::Kernel& kernel = scheduled.kernel;
  std::vector<Instruction> body;
  for (Instruction& instruction : kernel.body) {
    if (instruction.code == Code::Compute &&
        (instruction.op == Op::Maximum || instruction.op == Op::Minimum) &&
        is_floating(kernel::dtype_of(kernel.registers[instruction.result], kernel.index_bits))) {
      body.push_back({.code = Code::Compute,
                      .op = instruction.op == Op::Maximum ? Op::Gt : Op::Lt,
                      .result = add_register(kernel, kernel::Type::Bool),
                      .operands = instruction.operands});
      instruction.op = Op::Where;
      instruction.operands.insert(instruction.operands.begin(), body.back().result);
    }
    body.push_back(std::move(instruction));
  }
  kernel.body = std::move(body);
}

void print_constants_in_32_bits(Compilation& /*compilation*/, Body& body) {
  for (Term& term : body.terms) {
    if (term.kind != Term::Kind::Uniform || !term.size.is_literal() || size_of(term.dtype) != 8) {
      continue;
    }
    const DType narrow = term.dtype == DType::F64 ? DType::F32 : DType::I32;
    term.size =
        call(cast_function(narrow, term.dtype), call(cast_function(term.dtype, narrow), term.size));
  }
}

}  // namespace

Group segment_faults() {
  return {"segmentation",
          {{"half-intermediates",
            "In a fusion with a half input, f32 values between kernels are stored as halves.",
            store_intermediates_as_halves},
           {"later-segment-loses-scalars",
            "Only the first kernel is given the scalars and sizes that are values of the call.",
            lose_scalars_after_first_segment}}};
}

Group type_faults() {
  return {
      "types",
      {{"lossy-casts-folded", "A chain of casts is folded although its middle loses information.",
        fold_all_cast_chains},
       {"maximum-by-comparison",
        "Maximum and minimum are plain comparisons, which drop a NaN in the first operand.",
        compare_instead_of_maximum},
       {"constants-in-32-bits", "Constants of 64-bit types are printed as 32-bit literals.",
        print_constants_in_32_bits}}};
}

}  // namespace fissure::faults
