#include <fissure/ops.h>

#include <algorithm>
#include <limits>
#include <numbers>

#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/inference.h"
#include "compiler/graph/op_table.h"

namespace fissure::ops {
namespace {

Value value_of(Fusion& f, const Operand& operand, DType dtype) {
  if (const auto* value = std::get_if<Value>(&operand.held)) return *value;
  const Scalar number = std::get<Scalar>(operand.held);
  const auto exactly = [](Scalar scalar) {
    return std::visit([](auto x) { return static_cast<long double>(x); }, scalar);
  };
  if (!is_floating(dtype) && exactly(held_as(number, dtype)) != exactly(number)) {
    refuse("{} can't hold the number {}", name_of(dtype),
           std::visit([](auto x) { return fmt::format("{}", x); }, number));
  }
  return f.constant(number, dtype);
}

Value extent(Fusion& f, const Operand& operand) { return value_of(f, operand, DType::I64); }

/// That of the first value among the operands.
DType dtype_of(const Fusion& f, std::string_view what, std::initializer_list<Operand> operands) {
  for (const Operand& operand : operands) {
    if (const auto* value = std::get_if<Value>(&operand.held)) return f[*value].dtype;
  }
  refuse("{}: numbers alone have no dtype; make one of them with Fusion::constant", what);
}

Value with_extents(Fusion& f, Op op, Value first, const Extents& shape) {
  std::vector<Value> operands = {first};
  for (const Operand& size : shape) operands.push_back(extent(f, size));
  return f.apply(op, std::move(operands));
}

template <typename PerAxis>
void sort_by_axis(std::string_view what, std::vector<PerAxis>& entries, int rank) {
  for (PerAxis& entry : entries) entry.axis = checked_axis(what, entry.axis, rank);
  std::sort(entries.begin(), entries.end(), [](auto& a, auto& b) { return a.axis < b.axis; });
}

/// The axes of a rank that are not among `axes`.
Dims other_axes(const Dims& axes, int rank) {
  Dims others;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(axes, axis) == 0) others.push_back(axis);
  }
  return others;
}

}  // namespace

Value Unary::operator()(Fusion& f, Value x) const { return f.apply(op, {x}); }

Value Binary::operator()(Fusion& f, Operand a, Operand b) const {
  const DType dtype = dtype_of(f, info(op).name, {a, b});
  return f.apply(op, {value_of(f, a, dtype), value_of(f, b, dtype)});
}

Value OverAxes::operator()(Fusion& f, Value x, Dims axes) const {
  return f.apply(op, {x}, std::move(axes));
}

Value AlongAxis::operator()(Fusion& f, Value x, std::int64_t axis) const {
  return f.apply(op, {x}, {axis});
}

Value Lookup::operator()(Fusion& f, Value x, Value index, std::int64_t axis) const {
  return f.apply(op, {x, index}, {axis});
}

Value where(Fusion& f, Value condition, Operand a, Operand b) {
  const DType dtype = dtype_of(f, "where", {a, b});
  return f.apply(Op::Where, {condition, value_of(f, a, dtype), value_of(f, b, dtype)});
}

Value cast(Fusion& f, Value x, DType dtype) { return f.apply(Op::Cast, {x}, {}, dtype); }

Value reshape(Fusion& f, Value x, const Extents& shape) {
  return with_extents(f, Op::Reshape, x, shape);
}

Value expand(Fusion& f, Value x, const Extents& shape) {
  return with_extents(f, Op::Expand, x, shape);
}

Value slice(Fusion& f, Value x, std::vector<Range> ranges) {
  sort_by_axis("slice", ranges, f[x].rank());
  std::vector<Value> operands = {x};
  Dims attributes;
  for (const Range& range : ranges) {
    operands.insert(operands.end(), {extent(f, range.start), extent(f, range.stop)});
    attributes.insert(attributes.end(), {range.axis, range.step});
  }
  return f.apply(Op::Slice, std::move(operands), std::move(attributes));
}

Value pad(Fusion& f, Value x, std::vector<Padding> paddings, Operand fill) {
  sort_by_axis("pad", paddings, f[x].rank());
  std::vector<Value> operands = {x, value_of(f, fill, part_of(f[x].dtype))};
  Dims axes;
  for (const Padding& padding : paddings) {
    operands.insert(operands.end(), {extent(f, padding.before), extent(f, padding.after)});
    axes.push_back(padding.axis);
  }
  return f.apply(Op::Pad, std::move(operands), std::move(axes));
}

Value cat(Fusion& f, std::vector<Value> tensors, std::int64_t axis) {
  return f.apply(Op::Cat, std::move(tensors), {axis});
}

Value full(Fusion& f, const Extents& shape, Value scalar) {
  return with_extents(f, Op::Full, scalar, shape);
}

Value iota(Fusion& f, Operand length) { return f.apply(Op::Iota, {extent(f, length)}); }

Value var(Fusion& f, Value x, Dims axes, Operand correction) {
  return f.apply(Op::Var, {x, extent(f, correction)}, std::move(axes));
}

Value Scatter::operator()(Fusion& f, Value x, Value index, Operand source,
                          std::int64_t axis) const {
  return f.apply(op, {x, index, value_of(f, source, part_of(f[x].dtype))}, {axis});
}

Value uniform(Fusion& f, const Extents& shape, Value scale, Operand seed, Operand offset) {
  std::vector<Value> operands = {scale, extent(f, seed), extent(f, offset)};
  for (const Operand& size : shape) operands.push_back(extent(f, size));
  return f.apply(Op::Uniform, std::move(operands));
}

Value grouped_matmul(Fusion& f, Value a, Value b, Value ends) {
  return f.apply(Op::GroupedMatmul, {a, b, ends});
}

Value matmul(Fusion& f, Value a, Value b) { return f.apply(Op::Matmul, {a, b}); }

Value linear(Fusion& f, Value x, Value weight, std::optional<Value> bias) {
  return bias ? f.apply(Op::Linear, {x, weight, *bias}) : f.apply(Op::Linear, {x, weight});
}

Value embedding(Fusion& f, Value table, Value index) {
  return f.apply(Op::Embedding, {table, index});
}

Value argsort(Fusion& f, Value x, std::int64_t axis, bool descending) {
  return f.apply(Op::Argsort, {x}, {axis, descending});
}

Value topk(Fusion& f, Value x, Operand k, std::int64_t axis, bool largest) {
  return f.apply(Op::Topk, {x, extent(f, k)}, {axis, largest});
}

Extents shape_of(Fusion& f, Value x) {
  Extents shape;
  for (int axis = 0; axis < f[x].rank(); ++axis) {
    const std::int64_t known = f[x].shape[axis];
    shape.push_back(known == kSymbolic ? Operand(size(f, x, axis)) : Operand(known));
  }
  return shape;
}

Value broadcast_in_dim(Fusion& f, Value x, const Extents& shape, const Dims& axes) {
  check_shape_limits("broadcast_in_dim", Dims(shape.size(), 1));
  const int rank = static_cast<int>(shape.size());
  Dims kept;
  for (std::int64_t axis : axes) kept.push_back(checked_axis("broadcast_in_dim", axis, rank));
  if (kept.size() != f[x].rank() ||
      std::ranges::adjacent_find(kept, std::greater_equal()) != kept.end()) {
    refuse("broadcast_in_dim: needs {} ascending axes, one for each of its operand's", f[x].rank());
  }
  return expand(f, broadcast(f, x, other_axes(kept, rank)), shape);
}

Value select(Fusion& f, Value x, Operand index, std::int64_t axis) {
  // Position -1 ends at the end, not at 0. A position out of range leaves the slice empty, which
  // the squeeze refuses.
  constexpr std::int64_t kEnd = std::numeric_limits<std::int64_t>::max();
  const Value start = extent(f, index);
  Operand stop = kEnd;
  if (const std::optional<std::int64_t> known = known_extent(f, start)) {
    if (*known != -1 && *known != kEnd) stop = *known + 1;
  } else {
    stop = where(f, eq(f, start, -1), size(f, x, axis), add(f, start, 1));
  }
  return squeeze(f, slice(f, x, {{axis, start, stop}}), {axis});
}

Value iota(Fusion& f, Operand length, Operand start, Operand step, DType dtype) {
  const DType computed = is_narrow(dtype) ? DType::F32 : dtype;
  const auto convert = [&](Value x, DType to) { return f[x].dtype == to ? x : cast(f, x, to); };
  const Value first = convert(value_of(f, start, computed), computed);
  const Value stride = convert(value_of(f, step, computed), computed);
  const Value positions = convert(iota(f, length), computed);
  return convert(add(f, mul(f, positions, stride), first), dtype);
}

Value normal(Fusion& f, const Extents& shape, DType dtype, Operand seed, Operand offset) {
  // The middles of the uniform number's steps lie strictly between -1 and 1, and are exact.
  const double first = (dtype == DType::F64 ? 0x1p-53 : 0x1p-24) - 1;
  const Value centred = add(f, uniform(f, shape, f.constant(2.0, dtype), seed, offset), first);
  return mul(f, erfinv(f, centred), std::numbers::sqrt2);
}

Value triu(Fusion& f, Value x, Operand diagonal) {
  const int rank = f[x].rank();
  if (rank < 2) refuse("triu: the operand has rank {}, and needs at least 2", rank);
  const auto positions = [&](int axis) {
    return broadcast(f, iota(f, size(f, x, axis)), other_axes({axis}, rank));
  };
  const Value rows = positions(rank - 2);
  const Value columns = positions(rank - 1);
  return where(f, ge(f, sub(f, columns, rows), diagonal), x, 0);
}

Value lerp(Fusion& f, Operand start, Operand end, Operand weight) {
  const DType dtype = dtype_of(f, "lerp", {start, end, weight});
  if (!is_floating(dtype)) refuse("lerp: does not take {}; cast it to f32 first", name_of(dtype));
  const Value share = value_of(f, weight, dtype);
  const Value distance = sub(f, value_of(f, end, dtype), start);
  const Value from_start = add(f, start, mul(f, share, distance));
  const Value from_end = sub(f, end, mul(f, distance, sub(f, 1, share)));
  return where(f, lt(f, abs(f, share), 0.5), from_start, from_end);
}

Value clamp(Fusion& f, Value x, std::optional<Operand> low, std::optional<Operand> high) {
  if (!low && !high) return copy(f, x);
  if (low) x = maximum(f, x, *low);
  return high ? minimum(f, x, *high) : x;
}

Value threshold(Fusion& f, Value x, Operand limit, Operand value) {
  return where(f, le(f, x, limit), value, x);
}

Value addcmul(Fusion& f, Value a, Value b, Value c, Operand scale) {
  return add(f, a, mul(f, b, mul(f, c, scale)));
}

VarMean var_mean(Fusion& f, Value x, const Dims& axes, Operand correction) {
  return {var(f, x, axes, correction), mean(f, x, axes)};
}

Welford welford(Fusion& f, Value x, const Dims& axes) {
  const auto [variance, average] = var_mean(f, x, axes, 0);
  Value count = size(f, x, axes[0]);
  for (std::size_t i = 1; i < axes.size(); ++i) count = mul(f, count, size(f, x, axes[i]));
  const Value sum = mul(f, variance, cast(f, count, f[x].dtype));
  return {average, where(f, eq(f, count, 0), 0, sum), full(f, shape_of(f, average), count)};
}

}  // namespace fissure::ops
