#include "compiler/passes/graph_builder.h"

#include <algorithm>

#include "compiler/graph/op_table.h"

namespace fissure {
namespace {

// Heavier maps are left as they are, for the segmenter to compose or cut.
constexpr int kHeaviestFold = 16;

int weight_of(const Indices& map) {
  int weight = 0;
  for (const Index index : map) weight += index.weight();
  return weight;
}

/// Whether every value survives the cast, and no later cast can tell that it was made.
bool widens(DType from, DType to) {
  if (from == DType::Bool) return true;
  if (size_of(to) <= size_of(from)) return false;
  return is_integer(from) ? is_integer(to) && !is_unsigned(to) : is_floating(to);
}

Key key_of(const Step& step) {
  Key key{static_cast<int>(step.kind),
          static_cast<int>(step.dtype),
          static_cast<int>(step.op),
          static_cast<int>(step.combine),
          step.input,
          std::ssize(step.shape),
          std::ssize(step.operands),
          std::ssize(step.axes)};
  key.insert(key.end(), step.operands.begin(), step.operands.end());
  key.insert(key.end(), step.axes.begin(), step.axes.end());
  append_key(key, step.size);
  for (const Size size : step.shape) append_key(key, size);
  for (const Index index : step.map) append_key(key, index);
  return key;
}

}  // namespace

int GraphBuilder::add(Step step) {
  const int id = static_cast<int>(graph.steps.size());
  if (step.kind != Step::Kind::Copy && planning.switches.on(Pass::Cse)) {
    if (const auto [known, is_new] = known_.emplace(key_of(step), id); !is_new)
      return known->second;
  }
  step.origin = origin;
  graph.steps.push_back(std::move(step));
  return id;
}

int GraphBuilder::uniform(Size bits, DType dtype, const Sizes& shape) {
  return add({.kind = Step::Kind::Uniform, .dtype = dtype, .shape = shape, .size = bits});
}

int GraphBuilder::number(Size value, DType dtype, const Sizes& shape) {
  return uniform(call(cast_function(DType::I64, dtype), value), dtype, shape);
}

int GraphBuilder::fold_or_add(Step step, LaneFunction function) {
  std::array<Size, 3> bits;
  for (std::size_t i = 0; i < step.operands.size(); ++i) {
    const Step& operand = (*this)[step.operands[i]];
    if (operand.kind != Step::Kind::Uniform || !planning.switches.on(Pass::Constants)) {
      return add(std::move(step));
    }
    bits[i] = operand.size;
  }
  return uniform(call(function, bits[0], bits[1], bits[2]), step.dtype, step.shape);
}

int GraphBuilder::compute(Op op, const std::vector<int>& operands) {
  const DType data = (*this)[operands.back()].dtype;
  return fold_or_add({.kind = Step::Kind::Compute,
                      .dtype = info(op).gives_bool ? DType::Bool : data,
                      .shape = (*this)[operands[0]].shape,
                      .operands = operands,
                      .op = op},
                     lane_function(op, data));
}

int GraphBuilder::cast(int x, DType dtype) {
  const Step& inner = (*this)[x];
  if (inner.kind == Step::Kind::Compute && inner.op == Op::Cast &&
      planning.switches.on(Pass::Casts) && widens((*this)[inner.operands[0]].dtype, inner.dtype)) {
    x = inner.operands[0];
  }
  const DType from = (*this)[x].dtype;
  if (from == dtype) return x;
  return fold_or_add({.kind = Step::Kind::Compute,
                      .dtype = dtype,
                      .shape = (*this)[x].shape,
                      .operands = {x},
                      .op = Op::Cast},
                     cast_function(from, dtype));
}

int GraphBuilder::view(int x, const Sizes& shape, Indices map) {
  const Step& inner = (*this)[x];
  if (inner.kind == Step::Kind::Uniform) return uniform(inner.size, inner.dtype, shape);
  if (inner.kind == Step::Kind::View && weight_of(map) + weight_of(inner.map) <= kHeaviestFold) {
    map = Substitution(map)(inner.map);
    x = inner.operands[0];
  }
  const Sizes& before = (*this)[x].shape;
  if (std::ranges::equal(shape, before, {}, &Size::hint, &Size::hint) &&
      map == variables_of(shape) &&
      std::ranges::equal(shape, before, [](Size a, Size b) { return assume(equal(a, b)); })) {
    return x;
  }
  return add({.kind = Step::Kind::View,
              .dtype = (*this)[x].dtype,
              .shape = shape,
              .operands = {x},
              .map = std::move(map)});
}

int GraphBuilder::stretch(int x, const Sizes& shape) {
  Indices map = variables_of(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if ((*this)[x].shape[axis] == 1) map[axis] = {};
  }
  return view(x, shape, std::move(map));
}

int GraphBuilder::copy(int x, Op op) {
  return add({.kind = Step::Kind::Copy,
              .dtype = (*this)[x].dtype,
              .shape = (*this)[x].shape,
              .operands = {x},
              .op = op});
}

int GraphBuilder::overlay(int x, int background, int axis, Size start) {
  const Sizes shape = (*this)[background].shape;
  const Size extent = (*this)[x].shape[axis];
  Indices map = variables_of(shape);
  const Index position = map[axis] + start;
  map[axis] = inside(position, extent);
  const int moved = view(x, shape, std::move(map));
  if (evident(lowest(position) >= 0) && evident(highest(position) < extent)) return moved;
  return add({.kind = Step::Kind::Select,
              .dtype = (*this)[x].dtype,
              .shape = shape,
              .operands = {moved, background},
              .map = {position},
              .size = extent});
}

}  // namespace fissure
