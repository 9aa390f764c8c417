#include "fuzz/reducer/edits.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"
#include "corpus/data.h"

namespace fissure::fuzz {

Subject::Subject(const corpus::Case& test_case) : draft(draft_of(test_case)) {
  for (int id = 0; id < std::ssize(draft.nodes); ++id) {
    const Op op = draft.nodes[id].op;
    if (op != Op::Constant) (op == Op::Input ? inputs : ops).push_back({id});
    for_each_tensor(draft.nodes[id], [&](std::size_t, const corpus::TensorArgument& tensor) {
      elements = std::max(elements, corpus::element_count(tensor.sizes));
    });
  }
  for (const corpus::Call& call : test_case.calls) {
    try {
      shapes.push_back(call_shapes(test_case.fusion, call));
    } catch (const UserError&) {
      shapes.emplace_back();
    }
    for (const Concrete& value : shapes.back())
      elements = std::max(elements, corpus::element_count(value.sizes));
  }
}

void replace_uses(Draft& draft, Value old, Value replacement) {
  for (Node& node : draft.nodes) std::ranges::replace(node.operands, old, replacement);
  for (Output& output : draft.outputs) {
    if (output.value != old) continue;
    output.value = replacement;
    if (draft[replacement].op == Op::Input) output.axis_order.reset();
  }
  for (Update& update : draft.updates) {
    if (update.value == old) update.value = replacement;
  }
  std::erase(draft.unused, old);
}

corpus::Data converted(corpus::Data data, DType dtype) {
  for (Scalar& value : data.values) value = held_as(value, dtype);
  if (dtype == DType::Bool && data.values.empty())
    return {corpus::Data::Kind::Integers, 0, 1, data.seed};
  if (is_integer(dtype)) {
    constexpr double kLargest = 0x7fff'ffff;
    data.low = std::clamp(std::floor(data.low), -kLargest, kLargest);
    data.high = std::clamp(std::ceil(data.high), -kLargest, kLargest);
  }
  return data;
}

void keep_index_below(Draft& draft, Value index, std::size_t call, std::int64_t bound) {
  if (bound == 0) return;
  while (info(draft[index].op).family == Family::View || draft[index].op == Op::Cast ||
         info(draft[index].op).family == Family::Copy) {
    index = draft[index].operands[0];
  }
  const DraftNode& source = draft[index];
  if (source.op == Op::Remainder || source.op == Op::Minimum) {
    auto* limit = std::get_if<std::int64_t>(&draft[source.operands[1]].constant);
    if (limit != nullptr) *limit = std::min(*limit, source.op == Op::Minimum ? bound - 1 : bound);
  }
  if (source.op != Op::Input) return;
  const auto* tensor = std::get_if<corpus::TensorArgument>(&source.arguments[call]);
  if (tensor == nullptr) return;
  corpus::Data& data = draft.calls[call].storages[tensor->storage].data;
  if (data.kind != corpus::Data::Kind::Values) {
    const auto last = static_cast<double>(bound - 1);
    data = {corpus::Data::Kind::Integers, 0, std::clamp(std::floor(data.high), 0.0, last),
            data.seed};
  }
  for (Scalar& value : data.values) {
    if (auto* whole = std::get_if<std::int64_t>(&value)) *whole = (*whole % bound + bound) % bound;
  }
}

std::vector<int> innermost_first(const corpus::TensorArgument& tensor) {
  std::vector<int> order(tensor.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int axis) { return std::pair(tensor.strides[axis], -axis); });
  return order;
}

std::optional<int> indexed_axis(const Node& node) {
  if (node.op == Op::Embedding) return 0;
  if (info(node.op).family != Family::Lookup) return std::nullopt;
  return static_cast<int>(node.attributes[0]);
}

}  // namespace fissure::fuzz
