#include "fuzz/targets/call_traits.h"

#include <algorithm>

#include "case_format/data.h"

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

bool has_any_symbolic_one(const Fusion& fusion, const corpus::Call& call) {
  return any_tensor(fusion, call, [&](const Input& input, const corpus::TensorArgument& tensor) {
    return corpus::has_symbolic_one(fusion[input.value], tensor);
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

bool updates_beside_sharing(const Fusion& fusion, const corpus::Call& call) {
  return !fusion.updates().empty() && corpus::shares_a_storage(call);
}

bool has_host_result(const Fusion& fusion, const corpus::Call& /*call*/) {
  std::vector<bool> on_host(fusion.nodes().size());
  for (const Input& input : fusion.inputs()) on_host[input.value.id] = input.on_host;
  for (std::size_t id = 0; id < on_host.size(); ++id) {
    const std::vector<Value>& operands = fusion.nodes()[id].operands;
    const auto is_host = [&](Value v) -> bool { return on_host[v.id]; };
    const auto is_device = [&](Value v) { return !is_host(v) && !fusion[v].is_scalar; };
    if (std::ranges::any_of(operands, is_host))
      on_host[id] = std::ranges::none_of(operands, is_device);
  }
  return std::ranges::any_of(
      fusion.outputs(), [&](const Output& output) -> bool { return on_host[output.value.id]; });
}

// The generator can leave out symbolic ones and shared storages, but the reducer or a case's file
// may bring them in.
constexpr CallTrait kTraits[] = {
    {"symbolic-ones", "a size that the fusion leaves open is 1", has_any_symbolic_one},
    {"empty-expansions", "an input that is declared as expanded is empty", has_empty_expansion},
    {"runtime-wildcards", "a size of -1 is given at the call", has_runtime_wildcard},
    {"host-results", "an output is computed from host tensors alone", has_host_result},
    {"shared-storage", "a fusion with updates has inputs that share a storage",
     updates_beside_sharing}};

}  // namespace

std::span<const CallTrait> call_traits() { return kTraits; }

}  // namespace fissure::fuzz
