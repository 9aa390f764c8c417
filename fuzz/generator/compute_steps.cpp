#include "compiler/graph/op_table.h"
#include "fuzz/generator/steps.h"

namespace fissure::fuzz {
namespace {

// Outside its domain a function gives NaN or overflows, and that hides whatever came before it.
Role domain_of(const Builder& builder, Op op, Value x) {
  using enum Op;
  const auto is_among = [op](std::initializer_list<Op> ops) {
    return std::ranges::count(ops, op) > 0;
  };
  const bool is_real = !is_complex(builder.dtype(x));
  if (is_real && is_among({Acosh, Lgamma, Log, Log10, Log1p, Log2, Reciprocal, Rsqrt, Sqrt, Pow}))
    return Role::Positive;
  if (is_real && is_among({Acos, Asin, Atanh, Erfcinv, Erfinv})) return Role::Unit;
  const bool is_large = 3 * builder.facts(x).degree + builder.facts(x).bits > 6;
  return is_large && is_among({Cos, Cosh, Exp, Exp2, Expm1, Sin, Sinh, Tan}) ? Role::Unit
                                                                             : Role::Any;
}

Value in_domain(Builder& builder, Op op, Value x) {
  x = as_operand_of(builder, x, op);
  const Role role = domain_of(builder, op, x);
  return role == Role::Any ? x : in_role(builder, x, role);
}

// Models keep half types in memory and compute in f32. A mask mostly goes on to select something.
void round_off(Builder& builder, Value result, Value x) {
  builder.attempt([&] {
    if (builder.dtype(result) == DType::Bool && builder.dtype(x) != DType::Bool) {
      if (builder.rank(result) != builder.rank(x) || !builder.choices.percent(55)) return;
      const Value other = is_complex(builder.dtype(x)) || builder.choices.percent(50)
                              ? tensor_for(builder, builder.shape(result), builder.dtype(x), x)
                              : draw_scalar(builder, builder.dtype(x));
      builder.apply(Op::Where, {result, x, other});
    } else if (is_narrow(builder.dtype(x)) && builder.choices.percent(30)) {
      builder.cast(result, builder.dtype(x));
    }
  });
}

Value reduced(Builder& builder, Op op, Value x, Dims& axes) {
  Choices& choices = builder.choices;
  x = as_operand_of(builder, x, op);
  const Shape shape = builder.shape(x);
  if (op == Op::Argmax || op == Op::Argmin) {
    axes.resize(1);
    require(shape[axes[0]].least() > 0);
  }
  Extent count = 1;
  for (const std::int64_t axis : axes) count = count * shape[axis];
  if (op == Op::Prod) x = in_role(builder, x, Role::Factor, count);
  if (op != Op::Var) return builder.apply(op, {x}, axes);
  const Extent correction =
      choices.percent(20) ? count.least() + choices.below(3) : choices.below(2);
  return builder.apply(op, {x, extent(builder, correction)}, axes);
}

// Often the longest, since only a long axis is shared among threads and blocks.
int draw_long_axis(Builder& builder, Value x) {
  const Shape shape = builder.shape(x);
  if (!builder.choices.percent(50)) return draw_axis(builder.choices, builder.rank(x));
  return static_cast<int>(std::ranges::max_element(shape, {}, &Extent::most) - shape.begin());
}

// No larger than `shape` on any axis.
Shape within(Choices& choices, Shape shape) {
  for (Extent& size : shape) {
    if (size.least() > 1 && choices.percent(20)) size = choices.between(1, size.least());
  }
  return shape;
}

// A size for `axis` that keeps the tensor within the limit.
Extent draw_other_extent(Builder& builder, Shape shape, int axis) {
  const std::int64_t near = 2 * shape[axis].most() + 2;
  shape[axis] = 1;
  return draw_extent(builder.choices, builder.swarm, std::min(builder.room(shape), near));
}

Value sorted_positions(Builder& builder, Op op, Value x, int axis) {
  x = as_operand_of(builder, x, op);
  const Dims attributes = {axis, builder.choices.below(2)};
  if (op == Op::Argsort) return builder.apply(op, {x}, attributes);
  builder.assign_role(x, Role::Distinct);
  const std::int64_t size = builder.shape(x)[axis].least();
  const std::int64_t least = size > 0 && !builder.swarm.has(Trait::EmptyTensors) ? 1 : 0;
  return builder.apply(op, {x, extent(builder, builder.choices.between(least, size))}, attributes);
}

void product_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  x = as_operand_of(builder, x, op);
  const DType dtype = builder.dtype(x);
  Shape shape = builder.shape(x);
  const Extent inner = shape.back();
  // The reference takes time by the multiply-add, so a large x gets few columns.
  constexpr std::int64_t kMostMultiplyAdds = 1 << 24;
  const std::int64_t most_columns = std::max<std::int64_t>(
      kMostMultiplyAdds / std::max<std::int64_t>(element_count(shape).most(), 1), 2);
  const Extent columns =
      zip(draw_other_extent(builder, shape, builder.rank(x) - 1), most_columns, std::ranges::min);
  if (op == Op::Linear) {
    std::vector<Value> operands = {x, tensor_of(builder, {columns, inner}, dtype)};
    if (choices.percent(50)) operands.push_back(tensor_of(builder, {columns}, dtype));
    builder.apply(op, operands);
    return;
  }
  shape.resize(shape.size() > 2 && choices.percent(50) ? shape.size() - 2 : 0);
  if (!shape.empty() && choices.percent(30)) shape[0] = 1;
  shape.push_back(inner);
  if (shape.size() > 1 || !choices.percent(20)) shape.push_back(columns);
  builder.apply(op, {x, tensor_of(builder, shape, dtype)});
}

void grouped_product_step(Builder& builder, Value x) {
  Choices& choices = builder.choices;
  if (builder.rank(x) != 2 && builder.rank(x) != 3) x = fresh_tensor(builder, 2);
  x = as_operand_of(builder, x, Op::GroupedMatmul);
  const Shape shape = builder.shape(x);
  const Extent columns = draw_extent(choices, builder.swarm, 8);
  const Extent groups = shape.size() == 3 ? shape[0] : draw_extent(choices, builder.swarm, 4);
  Shape other = {shape.back(), columns};
  if (shape.size() == 2 && choices.percent(60)) other.insert(other.begin(), groups);
  const Extent size = other.size() == 3 ? shape[0] : shape.size() == 3 ? columns : shape[1];
  // Running totals of counts, as a router's are; or anything, since ends are clamped.
  const bool adds_up = builder.swarm.allows(Op::Cumsum) && choices.percent(60);
  Value ends =
      draw_index(builder, {groups},
                 adds_up ? size * 2 / std::max<std::int64_t>(groups.most(), 1) + 2 : size + 2);
  if (adds_up) ends = builder.apply(Op::Cumsum, {ends}, {0});
  builder.apply(Op::GroupedMatmul, {x, tensor_of(builder, other, builder.dtype(x)), ends});
}

// The new value of `target`, made from the target itself.
Value from_itself(Builder& builder, Value target) {
  Choices& choices = builder.choices;
  const int rank = builder.rank(target);
  const Shape shape = builder.shape(target);
  Value value = target;
  const int kind = rank == 0 ? 0 : choices.weighted({6, 2, rank > 1 ? 3 : 0, 2, 2});
  if (kind == 1) value = builder.apply(Op::Flip, {target}, draw_axes(choices, rank));
  if (kind == 2) {
    Dims order = other_axes({}, rank);
    const int axis = draw_axis(choices, rank - 1);
    std::swap(order[axis], order.back());
    value = builder.apply(Op::Permute, {target}, order);
    if (builder.shape(value) != shape) value = reshaped(builder, value, shape);
  }
  if (kind >= 3) {
    const int axis = draw_axis(choices, rank);
    require(shape[axis].least() > 0);
    value = sliced(builder, target, axis, 0, 1);
    if (kind == 3) {
      const Value rest = sliced(builder, target, axis, 1, shape[axis].most());
      value = builder.apply(Op::Cat, {rest, value}, {axis});
    }
  }
  if (kind != 0 && choices.percent(35)) return expanded(builder, value, shape);
  const Op op = choices.one_of({Op::Add, Op::Sub, Op::Mul, Op::Maximum});
  value = as_operand_of(builder, value, op);
  const DType dtype = builder.dtype(value);
  const Value other = kind == 4 ? as(builder, target, dtype)
                      : is_complex(dtype) || choices.percent(65)
                          ? tensor_for(builder, shape, dtype, value)
                          : draw_scalar(builder, dtype);
  return builder.apply(op, {value, other});
}

}  // namespace

void unary_step(Builder& builder, Op op, Value x) {
  round_off(builder, builder.apply(op, {in_domain(builder, op, x)}), x);
}

void binary_step(Builder& builder, Op op, Value x) {
  Value a = in_domain(builder, op, x);
  Value b = partner_of(builder, a);
  if (op != Op::Pow && builder.choices.percent(35)) std::swap(a, b);
  if (op == Op::Div || op == Op::Fmod || op == Op::Remainder || op == Op::ShiftLeft ||
      op == Op::ShiftRight || op == Op::LogicalShiftRight) {
    if (builder.choices.percent(65)) b = in_role(builder, b, Role::Positive);
  }
  const bool outgrows_f32 = builder.facts(a).degree + builder.facts(b).degree > 5;
  if (op == Op::Mul && outgrows_f32 && is_floating(builder.dtype(a))) op = Op::Sub;
  round_off(builder, builder.apply(op, {a, b}), x);
}

void where_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  const Shape shape = builder.shape(x);
  const Value condition = choices.percent(8)    ? draw_scalar(builder, DType::Bool)
                          : choices.percent(50) ? tensor_for(builder, shape, DType::Bool, x)
                                                : builder.input(DType::Bool, shape);
  Value other = partner_of(builder, x);
  if (choices.percent(50)) std::swap(x, other);
  builder.apply(op, {condition, x, other});
}

void cast_step(Builder& builder, Op, Value x) {
  Choices& choices = builder.choices;
  const DType first = builder.dtype(x);
  std::vector<DType> dtypes = builder.swarm.dtypes;
  for (const DType dtype : kAllDTypes) {
    const int times = dtype <= DType::Bool ? 3 : 1;
    if (builder.swarm.allows(dtype)) dtypes.insert(dtypes.end(), times, dtype);
  }
  for (int casts = 1 + choices.weighted({6, 3, 1}); casts > 0; --casts) {
    const bool returns = builder.dtype(x) != first && choices.percent(50);
    x = builder.cast(x, returns ? first : choices.one_of(dtypes));
  }
}

void factory_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  const Shape shape = builder.shape(x);
  const int axis = draw_axis(choices, builder.rank(x));
  Value made;
  if (op == Op::Full) {
    std::vector<Value> operands = {draw_scalar(builder, builder.dtype(x))};
    const bool has_axes = !choices.percent(10);
    for (const Extent& size : has_axes ? shape : Shape()) operands.push_back(extent(builder, size));
    made = builder.apply(op, operands);
    if (!has_axes) return;
  } else if (op == Op::Iota) {
    made = builder.apply(op, {extent(builder, shape[axis])});
  } else {
    made = builder.apply(op, {x}, {axis});
  }
  if (op != Op::Size && !choices.percent(55)) return;
  if (op == Op::Iota) made = placed_on(builder, made, {axis}, builder.rank(x));
  x = as_operand_of(builder, x, Op::Add);
  builder.apply(Op::Add, {x, as(builder, made, builder.dtype(x))});
}

void random_step(Builder& builder, Op op, Value x) {
  x = as_operand_of(builder, x, op);
  const Value drawn = draw_uniform(builder, builder.shape(x), builder.dtype(x));
  if (!builder.choices.percent(50)) return;
  const Value mask = builder.apply(Op::Lt, {drawn, builder.constant(0.5, builder.dtype(x))});
  builder.apply(Op::Where, {mask, x, builder.constant(0.0, builder.dtype(x))});
}

void parts_step(Builder& builder, Op op, Value x) {
  x = as_operand_of(builder, x, op);
  builder.apply(op, op == Op::Complex ? std::vector{x, partner_of(builder, x)} : std::vector{x});
}

void reduction_step(Builder& builder, Op op, Value x) {
  Dims axes = draw_axes(builder.choices, builder.rank(x));
  const Value result = reduced(builder, op, x, axes);
  if (is_narrow(builder.dtype(x))) round_off(builder, result, x);
  if (builder.choices.percent(15)) {  // A sibling, which can share the pass over x.
    builder.attempt(
        [&] { reduced(builder, builder.choices.one_of({Op::Sum, Op::Max, Op::Min}), x, axes); });
  }
}

// Reductions whose results are broadcast back onto what they reduced.
void normalization_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  Dims axes = draw_axes(choices, builder.rank(x));
  x = as_operand_of(builder, x, Op::Sum);
  for (int rounds = 1 + choices.weighted({6, 3, 1}); rounds > 0; --rounds) {
    const Value statistic = as(builder, reduced(builder, op, x, axes), builder.dtype(x));
    const Value spread = builder.apply(Op::Broadcast, {statistic}, axes);
    x = builder.apply(choices.one_of({Op::Sub, Op::Add}), {x, spread});
    op = choices.one_of({op, Op::Sum, Op::Max});
  }
  if (builder.rank(x) > std::ssize(axes) && choices.percent(25)) {
    builder.attempt([&] { builder.apply(Op::Sum, {x}, other_axes(axes, builder.rank(x))); });
  }
}

void scan_step(Builder& builder, Op op, Value x) {
  const int axis = draw_long_axis(builder, x);
  x = as_operand_of(builder, x, op);
  if (op == Op::Cumprod) x = in_role(builder, x, Role::Factor, builder.shape(x)[axis]);
  builder.apply(op, {x}, {axis});
}

void lookup_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  const int axis = draw_axis(choices, builder.rank(x));
  Shape shape = builder.shape(x);
  const Extent bound = shape[axis];
  if (op != Op::IndexSelect && choices.percent(15)) {
    Dims axes = {axis};
    const Value best = reduced(builder, choices.one_of({Op::Argmax, Op::Argmin}), x, axes);
    builder.apply(op, {x, builder.apply(Op::Broadcast, {best}, axes)}, {axis});
    return;
  }
  const Extent count = choices.percent(70) ? draw_other_extent(builder, shape, axis) : bound;
  if (op == Op::Gather) shape = within(choices, shape);
  for (Extent& size : shape) {
    if (op != Op::TakeAlongAxis || !choices.percent(30)) continue;
    size = size == 1 ? draw_extent(choices, builder.swarm, 4) : 1;
  }
  shape[axis] = count;
  builder.apply(op, {x, draw_index(builder, op == Op::IndexSelect ? Shape{count} : shape, bound)},
                {axis});
}

// Where indices repeat, any of their values may land, so most plain scatters avoid that.
void scatter_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  x = as_operand_of(builder, x, op);
  const int axis = draw_axis(choices, builder.rank(x));
  const Extent bound = builder.shape(x)[axis];
  require(bound.least() > 0);
  Shape shape = within(choices, builder.shape(x));
  const int kind =
      op == Op::Scatter ? choices.weighted({3, 2, 4, 1}) : choices.weighted({1, 2, 1, 8});
  if (kind == 0) shape[axis] = 1;
  if ((kind == 1 || (kind == 3 && op != Op::Scatter)) && choices.percent(50))
    shape[axis] = draw_other_extent(builder, shape, axis);
  Value index;
  if (kind == 2) {
    Shape shifts = shape;
    shifts[axis] = 1;
    const Value positions = builder.apply(Op::Iota, {extent(builder, shape[axis])});
    index = builder.apply(Op::Add, {placed_on(builder, positions, {axis}, builder.rank(x)),
                                    builder.input(DType::I64, shifts, Role::Index, bound)});
    index = builder.apply(Op::Remainder, {index, extent(builder, bound)});
  } else {
    index = draw_index(builder, shape, bound);
  }
  if (choices.percent(20)) shape[axis] = shape[axis] + 1;
  const Value source = kind == 1 ? draw_scalar(builder, part_of(builder.dtype(x)))
                                 : tensor_of(builder, shape, builder.dtype(x), x);
  builder.apply(op, {x, index, source}, {axis});
}

void library_step(Builder& builder, Op op, Value x) {
  Choices& choices = builder.choices;
  if (op == Op::Matmul || op == Op::Linear) return product_step(builder, op, x);
  if (op == Op::GroupedMatmul) return grouped_product_step(builder, x);
  if (op == Op::Embedding) {
    const Value table = builder.rank(x) == 2 ? x : fresh_tensor(builder, 2);
    const Shape shape = builder.shape(table);
    const auto rank = static_cast<int>(choices.below(3));
    const std::int64_t rows = std::min(builder.room({shape[1]}), 2 * shape[0].most() + 2);
    builder.apply(
        op, {table, draw_index(builder, draw_shape(choices, builder.swarm, rank, rows), shape[0])});
    return;
  }
  const int axis = draw_axis(choices, builder.rank(x));
  const Value positions = sorted_positions(builder, op, x, axis);
  if (choices.percent(50))
    builder.attempt([&] { builder.apply(Op::Gather, {x, positions}, {axis}); });
}

void update_step(Builder& builder) {
  Choices& choices = builder.choices;
  std::vector<Value> targets = builder.tensors();
  std::erase_if(targets, [&](Value x) {
    return builder.draft[x].op != Op::Input || builder.draft[x].on_host ||
           builder.draft.is_updated(x);
  });
  const int kind = targets.empty() ? 0 : choices.weighted({2, 4, 4});
  if (kind == 0) {
    const Value value = pick_tensor(builder);
    return builder.update(builder.input(builder.dtype(value), builder.shape(value)), value);
  }
  const Value target = choices.one_of(targets);
  const Shape shape = builder.shape(target);
  std::vector<Value> alike(builder.tensors().rbegin(), builder.tensors().rend());
  std::erase_if(alike, [&](Value x) { return x == target || builder.facts(x).shape != shape; });
  const Value value = kind == 2 ? from_itself(builder, target)
                      : !alike.empty() && choices.percent(75)
                          ? alike[choices.percent(50) ? choices.below(std::ssize(alike)) : 0]
                          : tensor_of(builder, shape, builder.dtype(target), target);
  builder.update(target, as(builder, value, builder.dtype(target)));
}

}  // namespace fissure::fuzz
