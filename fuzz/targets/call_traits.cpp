#include "fuzz/targets/call_traits.h"

#include <algorithm>

namespace fissure::fuzz {
namespace {

template <typename Holds>
bool any_tensor(const Fusion& fusion, const corpus::Call& call, Holds holds) {
  for (std::size_t i = 0; i < std::min(fusion.inputs().size(), call.arguments.size()); ++i) {
    const auto* tensor = std::get_if<corpus::TensorArgument>(&call.arguments[i]);
    if (tensor != nullptr && holds(fusion.inputs()[i], *tensor)) return true;
  }
  return false;
}

bool has_open_unit_size(const Fusion& fusion, const corpus::Call& call) {
  return any_tensor(fusion, call, [&](const Input& input, const corpus::TensorArgument& tensor) {
    const Dims& declared = fusion[input.value].shape;
    for (std::size_t axis = 0; axis < std::min(declared.size(), tensor.sizes.size()); ++axis) {
      if (declared[axis] == kSymbolic && tensor.sizes[axis] == 1) return true;
    }
    return false;
  });
}

bool has_empty_expansion(const Fusion& fusion, const corpus::Call& call) {
  return any_tensor(fusion, call, [](const Input& input, const corpus::TensorArgument& tensor) {
    return std::ranges::count(tensor.sizes, 0) > 0 &&
           std::ranges::count(input.layout.contiguity, Contiguity::Broadcast) > 0;
  });
}

bool has_runtime_wildcard(const Fusion& fusion, const corpus::Call& call) {
  std::vector<bool> is_wildcard(fusion.nodes().size());
  for (std::size_t i = 0; i < std::min(fusion.inputs().size(), call.arguments.size()); ++i) {
    const auto* scalar = std::get_if<Scalar>(&call.arguments[i]);
    is_wildcard[fusion.inputs()[i].value.id] =
        scalar != nullptr && *scalar == Scalar(std::int64_t{-1});
  }
  return std::ranges::any_of(fusion.nodes(), [&](const Node& node) {
    return (node.op == Op::Reshape || node.op == Op::Expand) &&
           std::ranges::any_of(node.operands, [&](Value v) -> bool { return is_wildcard[v.id]; });
  });
}

constexpr CallTrait kTraits[] = {
    {"symbolic-ones", "a size that the fusion leaves open is 1", has_open_unit_size},
    {"empty-expansions", "an input that is declared as expanded is empty", has_empty_expansion},
    {"runtime-wildcards", "a size of -1 is given at the call", has_runtime_wildcard}};

}  // namespace

std::span<const CallTrait> call_traits() { return kTraits; }

}  // namespace fissure::fuzz
