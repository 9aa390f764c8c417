#include "compiler/passes/reductions.h"

#include <limits>

#include "compiler/check.h"
#include "compiler/graph/op_table.h"

namespace fissure {
namespace {

// Each thread of a warp then has 16 elements, against five merges.
constexpr std::int64_t kRowThatOutweighsMerges = 512;

/// In the order of Combine.
constexpr std::array kJoins{Op::Add, Op::Mul, Op::Maximum, Op::Minimum};

Combine combine_of(Op op) {
  if (op == Op::Argmax || op == Op::Argmin) {
    return op == Op::Argmax ? Combine::Argmax : Combine::Argmin;
  }
  const auto* found = std::ranges::find(kJoins, info(op).joins);
  ensure(found != kJoins.end(), "lower: a reduction or scan has no way to join its elements");
  return static_cast<Combine>(found - kJoins.begin());
}

Size row_length(const Sizes& shape, const Dims& axes) {
  return product_of(pick_axes(shape, axes, true));
}

int reduce(GraphBuilder& builder, Combine combine, int x, const Dims& axes) {
  const Sizes shape = builder[x].shape;
  const Sizes kept = pick_axes(shape, axes, false);
  const bool positions = gives_position(combine);
  if (row_length(shape, axes) != 1) {
    return builder.add({.kind = Step::Kind::Reduce,
                        .dtype = positions ? DType::I64 : builder[x].dtype,
                        .shape = kept,
                        .operands = {x},
                        .combine = combine,
                        .axes = axes});
  }
  if (positions) return builder.uniform(0, DType::I64, kept);
  Indices map = builder.variables_of(kept);
  for (const std::int64_t axis : axes) map.insert(map.begin() + axis, Index());
  return builder.view(x, kept, std::move(map));
}

/// Whether the algorithm of `pass` is to be used, which saves a pass over the row for dearer
/// merges. With `gains_in_registers`, it has other savings too.
bool in_one_pass(GraphBuilder& builder, Pass pass, int x, const Dims& axes,
                 bool gains_in_registers = false) {
  const Size length = row_length(builder[x].shape, axes);
  if (length == 1) return false;
  // Rows along the last axes most likely lie together in memory. Few others can stay in registers.
  const bool is_last = axes.front() + axes.size() == builder[x].shape.size();
  const std::int64_t capacity = builder.planning.row_capacity();
  const std::int64_t longest =
      is_last && !gains_in_registers ? capacity : std::min(capacity, kRowThatOutweighsMerges);
  return builder.planning.switches.use(pass, [&] { return ask(length > longest, Topic::Cost); });
}

/// The x of exp(x - max(x)), with the maximum over these axes.
std::optional<int> softmax_source(GraphBuilder& builder, int exp, const Dims& axes) {
  const auto is = [&](int id, Op op) {
    return builder[id].kind == Step::Kind::Compute && builder[id].op == op;
  };
  if (!is(exp, Op::Exp) || !is(builder[exp].operands[0], Op::Sub)) return std::nullopt;
  const Step& difference = builder[builder[exp].operands[0]];
  const Step& spread = builder[difference.operands[1]];
  if (spread.kind != Step::Kind::View) return std::nullopt;
  const Step& maximum = builder[spread.operands[0]];
  const bool matches = maximum.kind == Step::Kind::Reduce && maximum.combine == Combine::Max &&
                       maximum.axes == axes && maximum.operands[0] == difference.operands[0] &&
                       spread.map == pick_axes(builder.variables_of(spread.shape), axes, false);
  return matches ? std::optional(difference.operands[0]) : std::nullopt;
}

int sum(GraphBuilder& builder, int x, const Dims& axes, bool is_shared = true) {
  // A row that stays in registers keeps its exponentials for their other readers. Without any, the
  // running maximum has the cheaper ones.
  const std::optional<int> source = softmax_source(builder, x, axes);
  if (source && in_one_pass(builder, Pass::OnlineSoftmax, x, axes, !is_shared)) {
    return reduce(builder, Combine::SumExp, *source, axes);
  }
  return reduce(builder, Combine::Sum, x, axes);
}

int divided(GraphBuilder& builder, int x, Size count) {
  return builder.compute(Op::Div, {x, builder.number(count, builder[x].dtype, builder[x].shape)});
}

int mean(GraphBuilder& builder, int x, const Dims& axes) {
  const Size count = row_length(builder[x].shape, axes);
  return divided(builder, sum(builder, x, axes), count);
}

int deviation(GraphBuilder& builder, int x, const Dims& axes) {
  if (in_one_pass(builder, Pass::Welford, x, axes)) {
    return reduce(builder, Combine::Deviation, x, axes);
  }
  const Sizes shape = builder[x].shape;
  const int centre = builder.view(mean(builder, x, axes), shape,
                                  pick_axes(builder.variables_of(shape), axes, false));
  const int distance = builder.compute(Op::Sub, {x, centre});
  return reduce(builder, Combine::Sum, builder.compute(Op::Mul, {distance, distance}), axes);
}

}  // namespace

int lower_reduction(GraphBuilder& builder, Op op, int x, const Dims& axes, Size correction,
                    bool is_shared) {
  if (op == Op::Sum) return sum(builder, x, axes, is_shared);
  if (op == Op::Mean) return mean(builder, x, axes);
  if (op != Op::Var) return reduce(builder, combine_of(op), x, axes);
  const Size freedom = max_of(row_length(builder[x].shape, axes) - correction, 0);
  return divided(builder, deviation(builder, x, axes), freedom);
}

Bits reduction_of_nothing(Op op, DType dtype) {
  if (op != Op::Mean && op != Op::Var) return identity_of(combine_of(op), dtype);
  return to_bits(std::numeric_limits<double>::quiet_NaN(), dtype);
}

int lower_division(GraphBuilder& builder, int a, int b) {
  const Step spread = builder[b];
  if (spread.kind == Step::Kind::View && spread.dtype == DType::F32 &&
      builder.planning.switches.on(Pass::OnlineSoftmax)) {
    const Step& total = builder[spread.operands[0]];
    const bool sums_a =
        total.kind == Step::Kind::Reduce && total.combine == Combine::Sum && total.operands[0] == a;
    if ((sums_a || total.combine == Combine::SumExp) && softmax_source(builder, a, total.axes)) {
      const int inverse = builder.compute(Op::Reciprocal, spread.operands);
      return builder.compute(Op::Mul, {a, builder.view(inverse, spread.shape, spread.map)});
    }
  }
  return builder.compute(Op::Div, {a, b});
}

int lower_scan(GraphBuilder& builder, Op op, int x, int axis) {
  if (builder[x].shape[axis] == 1) return x;
  return builder.add({.kind = Step::Kind::Scan,
                      .dtype = builder[x].dtype,
                      .shape = builder[x].shape,
                      .operands = {x},
                      .combine = combine_of(op),
                      .axes = {axis}});
}

}  // namespace fissure
