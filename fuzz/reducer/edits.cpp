#include "fuzz/reducer/edits.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "case_format/data.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"

namespace fissure::fuzz {
namespace {

// The operands whose numbers are in the result.
std::span<const Value> passed_on(const Node& node) {
  const std::span<const Value> operands = node.operands;
  const Family family = info(node.op).family;
  if (node.op == Op::Where) return operands.last(2);
  if (node.op == Op::Cat) return operands;
  const bool moves_first =
      family == Family::View || family == Family::Copy || node.op == Op::Cast || node.op == Op::Pad;
  return operands.first(moves_first ? 1 : 0);
}

void keep_below(Draft& draft, const DraftNode& source, std::size_t call, std::int64_t bound) {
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

}  // namespace

Subject::Subject(const corpus::Case& test_case) : draft(draft_of(test_case)) {
  for (int id = 0; id < std::ssize(draft.nodes); ++id) {
    const Op op = draft.nodes[id].op;
    if (op != Op::Constant) (op == Op::Input ? inputs : ops).push_back({id});
    for_each_tensor(draft.nodes[id], [&](std::size_t, const corpus::TensorArgument& tensor) {
      elements = std::max(elements, corpus::element_count(tensor.sizes));
    });
  }
  if (test_case.program) {
    validity = validity_of(test_case);
    return;
  }
  for (const corpus::Call& call : test_case.calls) {
    try {
      shapes.push_back(call_shapes(test_case.fusion, call));
    } catch (const UserError&) {
      shapes.emplace_back();
    }
    for (const Concrete& value : shapes.back()) {
      elements = std::max(elements, corpus::element_count(value.sizes));
      work += static_cast<double>(corpus::element_count(value.sizes));
    }
  }
}

std::vector<Chunk> halves(std::size_t length) {
  std::vector<Chunk> chunks;
  if (length < 2) return std::vector(length, Chunk{0, 1});
  chunks = {{0, length / 2}, {length / 2, length - length / 2}};
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    const auto [first, count] = chunks[i];
    if (count > 1)
      chunks.insert(chunks.end(), {{first, count / 2}, {first + count / 2, count - count / 2}});
  }
  return chunks;
}

void replace_uses(Draft& draft, const Replacements& replacements) {
  const auto replace = [&](Value& value) {
    const auto found = replacements.find(value);
    if (found != replacements.end()) value = found->second;
  };
  for (Node& node : draft.nodes) std::ranges::for_each(node.operands, replace);
  for (Output& output : draft.outputs) {
    replace(output.value);
    if (draft[output.value].op == Op::Input) output.axis_order.reset();
  }
  for (Update& update : draft.updates) replace(update.value);
  std::erase_if(draft.unused, [&](Value value) { return replacements.contains(value); });
}

void replace_uses(Draft& draft, Value old, Value replacement) {
  replace_uses(draft, {{old, replacement}});
}

corpus::Data converted(corpus::Data data, DType dtype) {
  for (Scalar& value : data.values) value = held_as(value, dtype);
  if (dtype == DType::Bool && data.values.empty())
    return {corpus::Data::Kind::Integers, 0, 1, data.seed};
  if (is_integer(dtype) || dtype == DType::F8E4M3) {
    constexpr double kLargest = 0x7fff'ffff;
    const auto held = [&](double end) {
      return std::visit([](auto x) { return static_cast<double>(x); },
                        held_as(std::clamp(end, -kLargest, kLargest), dtype));
    };
    data.low = held(std::floor(data.low));
    data.high = held(std::ceil(data.high));
  }
  return data;
}

void keep_index_below(Draft& draft, Value index, std::size_t call, std::int64_t bound) {
  if (bound == 0) return;
  for (std::set<Value> sources = {index}; !sources.empty();) {
    // The last first, so that none is met twice.
    const DraftNode& source = draft[sources.extract(std::prev(sources.end())).value()];
    keep_below(draft, source, call, bound);
    for (const Value operand : passed_on(source)) sources.insert(operand);
  }
}

std::vector<int> innermost_first(const corpus::TensorArgument& tensor) {
  std::vector<int> order(tensor.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int axis) { return std::pair(tensor.strides[axis], -axis); });
  return order;
}

void close_gaps(corpus::TensorArgument& tensor) {
  std::int64_t dense = 1;
  for (const int axis : innermost_first(tensor)) {
    if (tensor.strides[axis] == 0) continue;
    tensor.strides[axis] = dense;
    dense *= std::max<std::int64_t>(tensor.sizes[axis], 1);
  }
}

Validity validity_of(const corpus::Case& program) {
  Validity least = Validity::Defined;
  for (const corpus::Call& call : program.calls)
    least = std::min(least, validity_of(*program.program, call));
  return least;
}

std::optional<int> indexed_axis(const Node& node) {
  if (node.op == Op::Embedding) return 0;
  if (info(node.op).family != Family::Lookup) return std::nullopt;
  return static_cast<int>(node.attributes[0]);
}

}  // namespace fissure::fuzz
