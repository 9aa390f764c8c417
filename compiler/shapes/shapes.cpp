#include "compiler/shapes/shapes.h"

#include <algorithm>

#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "compiler/graph/shape_rules.h"

namespace fissure {
namespace {

/// What the shape rules know of one node in a call: everything, for the price of a guard.
class CallDomain {
 public:
  using Size = fissure::Size;

  /// `resolved` has the nodes before it.
  CallDomain(const Node& node, std::span<const Resolved> resolved)
      : node_(node), resolved_(resolved) {}

  static std::optional<bool> decide(Condition condition) { return ask(condition); }
  static Size unknown() { fail("shapes: a size is not known in a call"); }
  static Size settled(Size size) { return settle(size); }
  static std::string text(Size size) { return std::to_string(size.hint()); }
  void check_count(const Sizes& shape) const { fissure::check_count(shape, info(node_.op).name); }
  [[noreturn]] void reject(const std::string& cause) const {
    refuse("{} (value {}): {}", info(node_.op).name, resolved_.size(), cause);
  }
  [[nodiscard]] const Sizes& shape(int i) const { return resolved_[node_.operands[i].id].shape; }
  [[nodiscard]] Size value(int i) const { return resolved_[node_.operands[i].id].value; }

 private:
  const Node& node_;
  std::span<const Resolved> resolved_;
};

Size scalar_of(const Fusion& fusion, const Node& node, const CallDomain& operands) {
  if (node.op == Op::Constant) return static_cast<std::int64_t>(to_bits(node.constant, node.dtype));
  if (node.op == Op::Size) return operands.shape(0)[node.attributes[0]];
  const DType from = fusion[node.operands.back()].dtype;
  const auto operand = [&](int i) { return i < node.operands.size() ? operands.value(i) : Size(); };
  return call(node.op == Op::Cast ? cast_function(from, node.dtype) : lane_function(node.op, from),
              operand(0), operand(1), operand(2));
}

Resolved resolve(const Fusion& fusion, const Node& node, std::span<const Resolved> before) {
  const CallDomain domain(node, before);
  if (node.is_scalar) return {.value = scalar_of(fusion, node, domain)};
  ShapeRules rules(node, domain);
  Sizes shape = rules.shape();
  for (int a = 0; a < node.rank(); ++a) {
    // Where the graph knows a size, so do the kernels.
    if (node.shape[a] != kSymbolic && !ask(equal(shape[a], node.shape[a]))) {
      domain.reject(
          fmt::format("on axis {}, the sizes {} and {} differ", a, node.shape[a], shape[a].hint()));
    }
    shape[a] = node.shape[a] != kSymbolic ? node.shape[a] : settle(shape[a]);
  }
  domain.check_count(shape);
  return {.shape = std::move(shape), .starts = std::move(rules.starts)};
}

}  // namespace

std::vector<Resolved> resolve_shapes(const Fusion& fusion, std::span<const Described> inputs) {
  std::vector<Resolved> resolved;
  resolved.reserve(fusion.nodes().size());
  auto input = inputs.begin();
  for (const Node& node : fusion.nodes()) {
    if (node.op == Op::Input) {
      resolved.push_back(
          {.shape = input->tensor.shape, .value = input->value, .imaginary = input->imaginary});
      ++input;
    } else {
      resolved.push_back(resolve(fusion, node, resolved));
    }
  }
  for (const Update& update : fusion.updates()) {
    const Sizes& has = resolved[update.target.id].shape;
    const Sizes& gets = resolved[update.value.id].shape;
    for (int axis = 0; axis < has.size(); ++axis) {
      if (ask(equal(has[axis], gets[axis]))) continue;
      refuse("update: on axis {}, input {} has size {}, but its value has size {}", axis,
             input_number(fusion, update.target), has[axis].hint(), gets[axis].hint());
    }
  }
  return resolved;
}

Indices view_map(Algebra& algebra, const Node& node, const Resolved& result, const Sizes& operand) {
  const Dims& attributes = node.attributes;
  Indices map = variables(algebra, result.shape);
  if (node.op == Op::Reshape) return unflatten(flatten(map, result.shape), operand);
  if (node.op == Op::Permute) {
    const Indices own = map;
    for (std::size_t a = 0; a < own.size(); ++a) map[attributes[a]] = own[a];
  } else if (node.op == Op::Squeeze) {
    for (const std::int64_t a : attributes) map.insert(map.begin() + a, Index());
  } else if (node.op == Op::Broadcast) {
    for (std::size_t i = attributes.size(); i-- > 0;) map.erase(map.begin() + attributes[i]);
  } else if (node.op == Op::Slice) {
    for (std::size_t i = 0; i < attributes.size(); i += 2) {
      map[attributes[i]] = map[attributes[i]] * attributes[i + 1] + result.starts[attributes[i]];
    }
  } else if (node.op == Op::Flip) {
    for (const std::int64_t a : attributes) map[a] = Index(operand[a] - 1) - map[a];
  } else {
    ensure(node.op == Op::Expand, "shapes: a view has no map");
  }
  for (std::size_t a = 0; a < map.size(); ++a) {
    if (operand[a] == 1) map[a] = {};
  }
  return map;
}

}  // namespace fissure
