#include <limits>

#include "fuzz/generator/steps.h"

namespace fissure::fuzz {
namespace {

constexpr std::int64_t kToTheEnd = std::numeric_limits<std::int64_t>::max();

void split_axis(Choices& choices, Shape& shape, std::int64_t axis) {
  const std::int64_t factor = draw_divisor(choices, shape[axis].common_factor());
  shape[axis] = shape[axis] / factor;
  shape.insert(shape.begin() + axis + (choices.percent(35) ? 0 : 1), factor);
}

void merge_axes(Shape& shape, std::int64_t axis) {
  shape[axis] = shape[axis] * shape[axis + 1];
  shape.erase(shape.begin() + axis + 1);
}

void regroup(Choices& choices, Shape& shape) {
  const auto rank = static_cast<int>(shape.size());
  const int pairs = rank > 1 ? 1 : 0;
  const int kind = choices.weighted({5 * pairs, rank > 0 ? 6 : 0, 4 * pairs, 3 * pairs, pairs, 2});
  if (kind == 1) return split_axis(choices, shape, draw_axis(choices, rank));
  if (kind == 5) {
    shape.insert(shape.begin() + choices.below(rank + 1), 1);
    return;
  }
  const int axis = draw_axis(choices, rank - 1);
  if (kind == 3) return std::swap(shape[axis], shape[axis + 1]);
  if (kind == 4) {
    shape = {element_count(shape)};
    if (shape[0] == 1) shape.clear();
    return;
  }
  merge_axes(shape, axis);
  if (kind == 2) split_axis(choices, shape, axis);
}

// A position that is often a multiple of a vector's width, and often just off one.
std::int64_t draw_position(Choices& choices, std::int64_t most) {
  const std::int64_t position =
      choices.percent(40) ? choices.between(0, most) : choices.one_of({0, 0, 1, 1, 2, 3, 4, 4, 8});
  return std::min(position, most);
}

std::pair<Extent, Extent> draw_bounds(Builder& builder, const Extent& size) {
  Choices& choices = builder.choices;
  const std::int64_t least = size.least();
  const std::int64_t last = std::max<std::int64_t>(least - 1, 0);
  const std::int64_t start = draw_position(choices, last);
  const std::int64_t left = std::max<std::int64_t>(least - start, 1);
  const int empty = builder.swarm.has(Trait::EmptyTensors) ? 4 : 0;
  switch (choices.weighted({5, 3, 2, 3, 2, 2, 2, empty})) {
    case 0:
      return {start, start + left - draw_position(choices, left - 1)};
    case 1:
      return {start, start + 1};
    case 2:
      return {start, choices.one_of<Extent>({size, size + 3, kToTheEnd})};
    case 3:
      return {start, left > 1 ? -1 - draw_position(choices, left - 2) : kToTheEnd};
    case 4:
      return {choices.percent(30) ? -size.most() - 2 : -left, size.most()};
    case 5:
      return choices.percent(50) ? std::pair(size / 2, size) : std::pair(Extent(0), (size + 1) / 2);
    case 6:
      return {start, start + std::max<std::int64_t>(left - left % 4, 1)};
    default:
      return {start + choices.below(3), start};
  }
}

// Lets an extent differ in one variant, if the case has extents that are given at run time.
Extent varied(Builder& builder, Extent value) {
  const Swarm& swarm = builder.swarm;
  if (swarm.has(Trait::RuntimeExtents) && swarm.has(Trait::RuntimeScalars) &&
      value.most() < swarm.most_elements && builder.choices.percent(25)) {
    std::int64_t& one = value.in[builder.choices.below(kVariants)];
    one += builder.choices.one_of({1, 2, 4});
  }
  return value;
}

// Does nothing if x has too few axes for the op.
void add_behind(Builder& builder, Op op, Value x) {
  if (op == Op::Reshape) reshape_step(builder, op, x);
  if (op == Op::Expand) expand_step(builder, op, x);
  if (op == Op::Cut) builder.apply(op, {x});
  if (op == Op::Add) binary_step(builder, op, x);
  if (op == Op::Permute && builder.rank(x) > 1) permute_step(builder, op, x);
  if (builder.rank(x) == 0) return;
  if (op == Op::Slice) slice_step(builder, op, x);
  if (op == Op::Flip) flip_step(builder, op, x);
  if (op == Op::Pad) pad_step(builder, op, x);
  if (op == Op::Cat) cat_step(builder, op, x);
}

}  // namespace

void permute_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  const int rank = builder.rank(x);
  Dims order = choices.permutation(rank);
  if (std::ranges::is_sorted(order) && !choices.percent(5))
    std::swap(order[rank - 2], order[rank - 1]);
  builder.apply(op, {x}, order);
}

void reshape_step(Builder& builder, Op, Value x) {
  Shape shape = builder.shape(x);
  for (int changes = 1 + builder.choices.weighted({6, 3, 1}); changes > 0; --changes) {
    regroup(builder.choices, shape);
  }
  reshaped(builder, x, shape);
}

void squeeze_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  const Shape shape = builder.shape(x);
  Dims axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1 && (axes.empty() || choices.percent(50))) axes.push_back(axis);
  }
  if (axes.empty()) {
    const int axis = draw_axis(choices, builder.rank(x));
    require(shape[axis].least() > 0);
    const std::int64_t position = draw_position(choices, shape[axis].least() - 1);
    x = sliced(builder, x, axis, position, position + 1);
    axes = {axis};
  }
  builder.apply(op, {x}, axes);
}

void broadcast_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  const int added = 1 + choices.weighted({4, 1});
  Dims axes = choices.permutation(builder.rank(x) + added);
  axes.resize(added);
  std::ranges::sort(axes);
  x = builder.apply(op, {x}, axes);
  for (int readers = choices.weighted({4, 4, 2}); readers > 0; --readers) {
    builder.attempt([&] { binary_step(builder, Op::Add, x); });
  }
}

void expand_step(Builder& builder, Op, Value x) {
  Choices& choices = builder.choices;
  Shape shape = builder.shape(x);
  if (std::ranges::count(shape, Extent(1)) == 0) {
    x = builder.apply(Op::Broadcast, {x}, {choices.below(builder.rank(x) + 1)});
    shape = builder.shape(x);
  }
  for (Extent& size : shape) {
    if (size == 1)
      size = draw_extent(choices, builder.swarm,
                         std::min(builder.room(shape), builder.swarm.elements));
  }
  expanded(builder, x, shape);
}

void slice_step(Builder& builder, Op op, Value x) {
  const Shape shape = builder.shape(x);
  std::vector<Value> operands = {x};
  Dims attributes;
  for (const std::int64_t axis : draw_axes(builder.choices, builder.rank(x))) {
    const auto [start, stop] = draw_bounds(builder, shape[axis]);
    operands.push_back(extent(builder, varied(builder, start)));
    operands.push_back(extent(builder, varied(builder, stop)));
    attributes.push_back(axis);
    attributes.push_back(builder.choices.percent(20) ? builder.choices.one_of({2, 2, 3, 5, 64})
                                                     : 1);
  }
  builder.apply(op, operands, attributes);
}

// Several slices of one size from one tensor, as in a stencil or a gated unit.
void windows_step(Builder& builder, Op, Value x) {
  Choices& choices = builder.choices;
  const int axis = draw_axis(choices, builder.rank(x));
  const Extent size = builder.shape(x)[axis];
  require(size.least() > 1);
  const std::int64_t slack =
      choices.percent(40) ? size.least() / 2 : 1 + draw_position(choices, size.least() - 2);
  const auto window = [&](std::int64_t start) {
    return sliced(builder, x, axis, start, start == slack ? kToTheEnd : start - slack);
  };
  std::vector<Value> windows = {window(0), window(slack)};
  if (choices.percent(30)) windows.push_back(window(choices.between(0, slack)));
  if (choices.percent(50)) std::swap(windows.front(), windows.back());
  if (choices.percent(25)) return;
  const Op op = choices.one_of({Op::Add, Op::Sub, Op::Mul});
  Value total = as_operand_of(builder, windows[0], op);
  for (std::size_t i = 1; i < windows.size(); ++i) {
    total = builder.apply(op, {total, as(builder, windows[i], builder.dtype(total))});
  }
}

void flip_step(Builder& builder, Op op, Value x) {
  builder.apply(op, {x}, draw_axes(builder.choices, builder.rank(x)));
}

void pad_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  const Shape shape = builder.shape(x);
  const Dims axes = draw_axes(choices, builder.rank(x));
  std::vector<Value> operands = {x, draw_scalar(builder, part_of(builder.dtype(x)))};
  for (const std::int64_t axis : axes) {
    std::int64_t croppable = shape[axis].least();
    for (int side = 0; side < 2; ++side) {
      std::int64_t width = choices.one_of({0, 1, 0, 1, 2, 3, 4, 8});
      if (choices.percent(20)) {
        width = -std::min(width, croppable);
        croppable += width;
      }
      operands.push_back(extent(builder, varied(builder, width)));
    }
  }
  builder.apply(op, operands, axes);
}

void cat_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  const int axis = draw_axis(choices, builder.rank(x));
  const Shape own = builder.shape(x);
  std::vector<Value> pieces = {x};
  for (int more = choices.weighted({1, 14, 5, 2, 1}); more > 0; --more) {
    Shape shape = own;
    Value piece;
    if (choices.percent(20)) {
      const auto [start, stop] = draw_bounds(builder, own[axis]);
      piece = sliced(builder, x, axis, start, stop);
    } else {
      if (choices.percent(55))
        shape[axis] = draw_extent(choices, builder.swarm, own[axis].most() + 2);
      if (builder.swarm.has(Trait::EmptyTensors) && choices.percent(30)) shape[axis] = 0;
      piece = tensor_of(builder, shape, builder.dtype(x), x);
    }
    pieces.insert(pieces.end() - choices.below(std::ssize(pieces) + 1), piece);
  }
  builder.apply(op, pieces, {axis});
}

void view_chain_step(Builder& builder, Op op, Value x) {
  using enum Op;
  add_behind(builder, op, x);
  for (auto more = builder.choices.between(1, 3); more > 0; --more) {
    op = builder.choices.one_of(
        {Reshape, Reshape, Permute, Permute, Flip, Flip, Slice, Slice, Pad, Expand});
    builder.attempt([&] { add_behind(builder, op, builder.tensors().back()); });
  }
}

void suffix_step(Builder& builder) {
  using enum Op;
  require(!builder.tensors().empty());
  Value x = builder.tensors().back();
  const Op op = builder.choices.one_of(
      {Add, Add, Add, Cut, Cut, Pad, Pad, Cat, Slice, Flip, Reshape, Permute, Expand});
  if (builder.rank(x) == 0 && op != Cut) x = placed_on(builder, x, {}, 1);
  add_behind(builder, op, x);
  // A cut with nothing behind it would end the graph in one kernel.
  if (op == Cut) builder.attempt([&] { binary_step(builder, Add, builder.tensors().back()); });
}

}  // namespace fissure::fuzz
