#include "fuzz/generator/builder.h"

#include <bit>
#include <cmath>

#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"

namespace fissure::fuzz {
namespace {

int bits_of(std::int64_t magnitude) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(magnitude)));
}

}  // namespace

Value Builder::input(DType dtype, const Shape& shape, Role role, const Extent& bound) {
  DraftNode node{{.dtype = dtype}};
  std::array<Concrete, kVariants> values;
  for (int v = 0; v < kVariants; ++v) values[v] = {dtype, false, sizes_in(shape, v)};
  for (const Extent& size : shape) {
    require(size.is_fixed() || swarm.allows(Trait::SymbolicSizes));
    const bool may_be_open = swarm.has(Trait::SymbolicOnes) || std::ranges::count(size.in, 1) == 0;
    require(size.is_fixed() || may_be_open);
    const bool is_open =
        !size.is_fixed() || (may_be_open && choices.percent(swarm.symbolic_percent));
    node.shape.push_back(is_open ? kSymbolic : size.in[0]);
  }
  return add(std::move(node), {.role = role, .bound = bound, .degree = 1}, std::move(values));
}

Value Builder::host_input(DType dtype) {
  const Value value = input(dtype, {});
  draft[value].on_host = true;
  return value;
}

Value Builder::scalar_input(DType dtype, Role role, const Extent& bound) {
  require(swarm.allows(Trait::RuntimeScalars) && !is_complex(dtype));
  std::array<Concrete, kVariants> values;
  for (int v = 0; v < kVariants; ++v) values[v] = {dtype, true, {}, bound.in[v]};
  return add({{.dtype = dtype, .is_scalar = true}}, {.role = role, .bound = bound, .bits = 3},
             std::move(values));
}

Value Builder::constant(Scalar value, DType dtype) {
  require(!is_complex(dtype));
  value = held_as(value, dtype);
  const double magnitude =
      std::visit([](auto x) { return std::abs(static_cast<double>(x)); }, value);
  std::array<Concrete, kVariants> values;
  values.fill({dtype, true, {}, value});
  return add({{.op = Op::Constant, .dtype = dtype, .is_scalar = true, .constant = value}},
             {.bits = magnitude < 1024 ? bits_of(static_cast<std::int64_t>(magnitude)) : 0},
             std::move(values));
}

Value Builder::apply(Op op, std::vector<Value> operands, Dims attributes) {
  require(info(op).takes(dtype(operands[op == Op::Where ? 1 : 0])));
  return add_op({.op = op, .operands = std::move(operands), .attributes = std::move(attributes)});
}

Value Builder::cast(Value x, DType dtype) {
  require(!is_complex(dtype) || !draft[x].is_scalar);
  return add_op({.op = Op::Cast, .dtype = dtype, .operands = {x}});
}

void Builder::update(Value target, Value value) {
  require(swarm.allows(Trait::Updates) && !draft.is_updated(target));
  draft.updates.push_back({target, value});
}

bool Builder::assign_role(Value x, Role role, const Extent& bound) {
  while (is_floating(part_of(dtype(x))) || role == Role::Positive) {
    const Node& node = draft[x];
    if (node.op == Op::Input && facts_[x.id].role == Role::Any) {
      facts_[x.id].role = role;
      facts_[x.id].bound = bound;
    }
    if (node.op == Op::Input) return facts_[x.id].role == role;
    const Family family = info(node.op).family;
    if (family != Family::View && family != Family::Copy && node.op != Op::Cast) break;
    x = node.operands[0];
  }
  return false;
}

void Builder::attempt(const std::function<void()>& step) {
  const std::size_t nodes = draft.nodes.size();
  const std::size_t updates = draft.updates.size();
  const std::size_t tensors = tensors_.size();
  const int ops = op_count_;
  try {
    step();
  } catch (const DeadEnd&) {
    draft.nodes.resize(nodes);
    draft.updates.resize(updates);
    facts_.resize(nodes);
    for (std::vector<Concrete>& values : values_) values.resize(nodes);
    tensors_.resize(tensors);
    op_count_ = ops;
    for (Facts& facts : facts_) facts.is_read = false;
    for (const Node& node : draft.nodes) {
      for (const Value operand : node.operands) facts_[operand.id].is_read |= node.op != Op::Size;
    }
  }
}

std::int64_t Builder::room(const Shape& shape) const {
  std::int64_t room = swarm.most_elements;
  for (const Extent& size : shape) room /= std::max<std::int64_t>(size.most(), 1);
  return std::max<std::int64_t>(room, 1);
}

Value Builder::add_op(Node node) {
  require(swarm.allows(node.op) && op_count_ < swarm.settings.max_ops);
  require(node.op != Op::Broadcast ||
          rank(node.operands[0]) + std::ssize(node.attributes) <= swarm.max_rank);
  std::array<Concrete, kVariants> values;
  for (int v = 0; v < kVariants; ++v) {
    const bool as_first = v > 0 && std::ranges::all_of(node.operands, [&](Value operand) {
                            return values_[v][operand.id] == values_[0][operand.id];
                          });
    try {
      values[v] = as_first ? values[0] : evaluate(node, values_[v]);
    } catch (const UserError& error) {
      fail("generator: an op is invalid", error.what());
    }
  }
  node.dtype = values[0].dtype;
  node.is_scalar = values[0].is_scalar;
  require(!node.is_scalar ||
          swarm.allows(node.op == Op::Size ? Trait::RuntimeExtents : Trait::ScalarOps));
  const Value value = add({node}, {}, std::move(values));
  estimate_growth(node, facts_.back());
  for (const Value operand : node.operands) facts_[operand.id].is_read |= node.op != Op::Size;
  ++op_count_;
  return value;
}

Value Builder::add(DraftNode node, Facts facts, std::array<Concrete, kVariants> values) {
  if (!node.is_scalar) {
    facts.shape.resize(values[0].sizes.size());
    require(swarm.allows(node.dtype) && std::ssize(facts.shape) <= swarm.max_rank);
    for (int v = 0; v < kVariants; ++v) {
      std::int64_t room = swarm.most_elements;  // An empty tensor's other axes count, too.
      for (std::size_t axis = 0; axis < facts.shape.size(); ++axis) {
        const std::int64_t size = facts.shape[axis].in[v] = values[v].sizes[axis];
        room /= std::max<std::int64_t>(size, 1);
        require(room > 0 && (size > 0 || swarm.has(Trait::EmptyTensors)));
      }
    }
    tensors_.push_back({static_cast<std::int32_t>(facts_.size())});
  }
  for (int v = 0; v < kVariants; ++v) values_[v].push_back(std::move(values[v]));
  facts_.push_back(std::move(facts));
  return draft.add(std::move(node));
}

void Builder::estimate_growth(const Node& node, Facts& facts) const {
  const Family family = info(node.op).family;
  const bool is_product =
      node.op == Op::Matmul || node.op == Op::Linear || node.op == Op::GroupedMatmul;
  const bool multiplies = node.op == Op::Mul || is_product;
  const bool mixes =
      family == Family::Pointwise || node.op == Op::Cat || node.op == Op::Complex || multiplies;
  for (std::size_t i = 0; i < (mixes ? node.operands.size() : 1); ++i) {
    const Facts& operand = facts_[node.operands[i].id];
    facts.degree =
        multiplies ? facts.degree + operand.degree : std::max(facts.degree, operand.degree);
    facts.bits = multiplies ? facts.bits + operand.bits : std::max(facts.bits, operand.bits);
  }
  const Shape& first = facts_[node.operands[0].id].shape;
  if (node.op == Op::Add || node.op == Op::Sub) ++facts.bits;
  if (is_product) facts.bits += bits_of(first.back().most());
  if (node.op == Op::Sum || node.op == Op::Cumsum) {
    for (const std::int64_t axis : node.attributes) facts.bits += bits_of(first[axis].most());
  }
  if (node.op == Op::Iota) facts.bits = bits_of(facts.shape[0].most());
  if (node.dtype == DType::Bool) facts.degree = facts.bits = 0;
  facts.degree = std::min(facts.degree, 64);
  facts.bits = std::min(facts.bits, 64);
}

}  // namespace fissure::fuzz
