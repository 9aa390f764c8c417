#include "fuzz/generator/call_shapes.h"

#include <algorithm>
#include <array>

#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"
#include "fuzz/generator/layouts.h"
#include "oracles/memory.h"

namespace fissure::fuzz {
namespace {

Scalar compute_scalar(const Node& node, DType result, std::span<const Concrete> values) {
  const Concrete& first = values[node.operands.front().id];
  if (node.op == Op::Size) return first.sizes[node.attributes[0]];
  std::array<Bits, 3> bits = {};
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const Concrete& operand = values[node.operands[i].id];
    bits[i] = to_bits(operand.value, operand.dtype);
  }
  const LaneFunction function = node.op == Op::Cast
                                    ? cast_function(first.dtype, result)
                                    : lane_function(node.op, values[node.operands.back().id].dtype);
  Bits computed = 0;
  function(&computed, bits.data(), &bits[1], &bits[2], 1);
  return from_bits(computed, result);
}

bool fits(const Node& input, const corpus::Argument& argument, const corpus::Call& call) {
  const auto* tensor = std::get_if<corpus::TensorArgument>(&argument);
  if (tensor == nullptr || input.is_scalar) return tensor == nullptr && input.is_scalar;
  return call.storages[tensor->storage].dtype == input.dtype &&
         std::ranges::equal(input.shape, tensor->sizes, [](auto declared, auto size) {
           return declared == kSymbolic || declared == size;
         });
}

Concrete bind(const Node& input, const corpus::Argument& argument, const corpus::Call& call) {
  if (!fits(input, argument, call)) refuse("an argument is not what its input declares");
  if (!input.is_scalar)
    return {input.dtype, false, std::get<corpus::TensorArgument>(argument).sizes};
  return {input.dtype, true, {}, held_as(std::get<Scalar>(argument), input.dtype)};
}

oracles::View view_of(const corpus::TensorArgument& tensor, DType dtype) {
  return {tensor.storage, dtype, tensor.sizes, tensor.strides, tensor.offset};
}

}  // namespace

Concrete evaluate(const Node& node, std::span<const Concrete> values) {
  if (node.op == Op::Constant) return {node.dtype, true, {}, node.constant};
  Fusion known;
  std::vector<Value> operands;
  operands.reserve(node.operands.size());
  for (const Value operand : node.operands) {
    const Concrete& value = values[operand.id];
    operands.push_back(value.is_scalar ? known.constant(value.value, value.dtype)
                                       : known.input(value.dtype, value.sizes));
  }
  const auto dtype = node.op == Op::Cast ? std::optional(node.dtype) : std::nullopt;
  const Node& result = known[known.apply(node.op, std::move(operands), node.attributes, dtype)];
  if (!result.is_scalar) return {result.dtype, false, result.shape};
  return {result.dtype, true, {}, compute_scalar(node, result.dtype, values)};
}

std::vector<Concrete> call_shapes(const Fusion& fusion, const corpus::Call& call) {
  std::vector<Concrete> values;
  values.reserve(fusion.nodes().size());
  std::size_t input = 0;
  for (const Node& node : fusion.nodes()) {
    values.push_back(node.op == Op::Input ? bind(node, call.arguments.at(input++), call)
                                          : evaluate(node, values));
  }
  return values;
}

Flaw flaw_of(const Fusion& fusion, const corpus::Call& call) {
  std::vector<const corpus::TensorArgument*> tensors(fusion.nodes().size());
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const Input& input = fusion.inputs()[i];
    if (!fits(fusion[input.value], call.arguments[i], call)) return Flaw::Argument;
    const auto* tensor = tensors[input.value.id] =
        std::get_if<corpus::TensorArgument>(&call.arguments[i]);
    if (tensor != nullptr && !keeps_promise(input.layout, *tensor)) return Flaw::Layout;
  }
  std::vector<Concrete> values;
  try {
    values = call_shapes(fusion, call);
  } catch (const UserError&) {
    return Flaw::Op;
  }
  // By the oracles' rules. An overlap that the compiler overlooks would else never be tried.
  std::vector<oracles::View> targets;
  for (const Update& update : fusion.updates()) {
    const oracles::View target = view_of(*tensors[update.target.id], fusion[update.target].dtype);
    if (target.sizes != values[update.value.id].sizes) return Flaw::UpdateSizes;
    if (repeats_elements(target)) return Flaw::TargetOverlapsItself;
    for (const oracles::View& other : targets) {
      if (share_memory(target, other)) return Flaw::TargetsOverlap;
    }
    targets.push_back(target);
  }
  return Flaw::None;
}

}  // namespace fissure::fuzz
