// Pieces of real models. Schedulers are written for these shapes of graph, which random steps
// seldom build; their bugs lie just beside them, so each piece is mutated as it is built.
#include <limits>

#include "fuzz/generator/steps.h"

namespace fissure::fuzz {
namespace {

// A tensor that further ops can be applied to. C++ leaves open in which order operators are
// evaluated, so formulas chain methods instead, whose receiver is evaluated before their arguments.
class Formula {
 public:
  Formula(Builder& builder, int mutation_percent, Value value)
      : builder_(&builder), mutation_percent_(mutation_percent), value_(value) {}

  operator Value() const { return value_; }

  Formula then(Op op) const { return mutated(builder_->apply(op, {value_})); }
  Formula then(Op op, Value other) const {
    if (mutates()) op = choices().one_of({Op::Add, Op::Sub, Op::Mul, Op::Maximum});
    return mutated(builder_->apply(op, {value_, other}));
  }
  Formula then(Op op, double number) const {
    return then(op,
                mutates() ? draw_scalar(*builder_, dtype()) : builder_->constant(number, dtype()));
  }

  Formula reduce(Op op, const Dims& axes) const {
    if (mutates()) op = choices().one_of({Op::Sum, Op::Max, Op::Min, Op::Mean});
    if (op != Op::Var) return mutated(builder_->apply(op, {value_}, axes));
    return mutated(builder_->apply(op, {value_, extent(*builder_, choices().below(2))}, axes));
  }
  Formula spread(const Dims& axes) const {
    return mutated(builder_->apply(Op::Broadcast, {value_}, axes));
  }
  /// Where a square allows it, it may be taken along one axis and spread along the other, as when
  /// a model forgets to keep the reduced axis.
  Formula statistic(Op op, const Dims& axes) const {
    Dims taken = axes;
    if (axes.size() == 1 && rank() > 1) {
      const std::int64_t neighbour = axes[0] == 0 ? 1 : axes[0] - 1;
      if (shape()[neighbour] == shape()[axes[0]] && choices().percent(25)) taken = {neighbour};
    }
    return reduce(op, taken).spread(axes);
  }

  Formula reshape(const Shape& to) const { return mutated(reshaped(*builder_, value_, to)); }
  Formula permute(const Dims& order) const {
    return mutated(builder_->apply(Op::Permute, {value_}, order));
  }
  Formula slice(int axis, const Extent& start, const Extent& stop, std::int64_t step = 1) const {
    return mutated(sliced(*builder_, value_, axis, start, stop, step));
  }
  Formula select(int axis, std::int64_t at) const {
    return mutated(builder_->apply(Op::Squeeze, {slice(axis, at, at + 1)}, {axis}));
  }
  Formula cat(Value other, int axis) const {
    return mutated(builder_->apply(Op::Cat, {value_, other}, {axis}));
  }

  /// A new input with this tensor's sizes on `axes`.
  Value input_on(const Dims& axes, DType stored, Role role = Role::Any) const {
    Shape sizes;
    for (const std::int64_t axis : axes) sizes.push_back(shape()[axis]);
    return builder_->input(stored, sizes, role);
  }
  /// The same, ready to be combined with this tensor.
  Formula parameter(const Dims& axes, Role role = Role::Any) const {
    const DType stored = builder_->swarm.dtypes[0];
    const Formula input = read(input_on(axes, is_floating(stored) ? stored : dtype(), role));
    return mutated(placed_on(*builder_, input, axes, rank()));
  }
  Formula read(Value other) const { return mutated(as(*builder_, other, dtype())); }
  void write_to(Value target) const {
    if (!builder_->swarm.allows(Trait::Updates)) return;
    builder_->update(target, as(*builder_, value_, builder_->dtype(target)));
  }

  [[nodiscard]] Shape shape() const { return builder_->shape(value_); }
  [[nodiscard]] int rank() const { return builder_->rank(value_); }
  [[nodiscard]] int last() const { return rank() - 1; }
  [[nodiscard]] Dims all() const { return other_axes({}, rank()); }
  [[nodiscard]] Dims all_but(const Dims& axes) const { return other_axes(axes, rank()); }
  [[nodiscard]] DType dtype() const { return builder_->dtype(value_); }
  [[nodiscard]] Builder& builder() const { return *builder_; }
  [[nodiscard]] Choices& choices() const { return builder_->choices; }

  /// The axes that a row lies along: mostly the last alone.
  [[nodiscard]] Dims row() const {
    return choices().percent(30) ? draw_axes(choices(), rank()) : Dims{last()};
  }

 private:
  [[nodiscard]] bool mutates() const { return choices().percent(mutation_percent_); }

  // Each mutation keeps the shape and the dtype.
  Formula mutated(Value x) const {
    Builder& builder = *builder_;
    if (mutates()) {
      builder.attempt([&] {
        const int kind = choices().below(builder.rank(x) > 0 ? 5 : 3);
        if (kind == 0) x = builder.apply(Op::Cut, {x});
        if (kind == 1) x = builder.apply(Op::Neg, {x});
        if (kind == 2) x = builder.cast(builder.cast(x, DType::BF16), builder.dtype(x));
        if (kind == 3) x = builder.apply(Op::Flip, {x}, draw_axes(choices(), builder.rank(x)));
        if (kind == 4) reduction_step(builder, Op::Sum, x);
      });
    }
    return {builder, mutation_percent_, x};
  }

  Builder* builder_;
  int mutation_percent_;
  Value value_;
};

using enum Op;

constexpr double kEpsilon = 1e-5;

Formula softmax_along(const Formula& x, const Dims& row) {
  const Formula powers = x.then(Sub, x.statistic(Max, row)).then(Exp);
  return powers.then(Div, powers.statistic(Sum, row));
}

Formula softmax(const Formula& x) { return softmax_along(x, x.row()); }

Formula softmax_backward(const Formula& gradient) {
  const Dims row = gradient.row();
  const Formula y = gradient.parameter(gradient.all());
  return gradient.then(Sub, gradient.then(Mul, y).statistic(Sum, row)).then(Mul, y);
}

Formula causal_attention(const Formula& x) {
  Builder& builder = x.builder();
  const auto positions = [&](int axis) {
    return placed_on(builder, builder.apply(Iota, {extent(builder, x.shape()[axis])}), {axis},
                     x.rank());
  };
  const Value visible = builder.apply(Le, {positions(x.last()), positions(x.last() - 1)});
  const bool is_infinite = builder.swarm.allows(Trait::SpecialValues);
  const Value hidden =
      builder.constant(is_infinite ? -std::numeric_limits<double>::infinity() : -1e4, x.dtype());
  return softmax_along(x.read(builder.apply(Where, {visible, x.then(Mul, 0.125), hidden})),
                       {x.last()});
}

Formula cross_entropy(const Formula& x) {
  const Dims row = {x.last()};
  const Formula shifted = x.then(Sub, x.statistic(Max, row));
  const Formula logs = shifted.then(Sub, shifted.then(Exp).statistic(Sum, row).then(Log));
  Shape labels = x.shape();
  labels.back() = 1;
  const Value label = draw_index(x.builder(), labels, x.shape().back());
  return x.read(x.builder().apply(TakeAlongAxis, {logs, label}, row))
      .then(Neg)
      .reduce(Mean, x.all());
}

Formula normalized(const Formula& x, const Dims& row) {
  const Formula centred = x.then(Sub, x.statistic(Mean, row));
  const Formula variance = x.choices().percent(50)
                               ? x.statistic(Var, row)
                               : centred.then(Mul, centred).statistic(Mean, row);
  return centred.then(Mul, variance.then(Add, kEpsilon).then(Rsqrt));
}

Formula layer_norm(const Formula& x) {
  const Dims row = x.row();
  const Formula input = x.choices().percent(30) ? x.then(Add, x.parameter(x.all())) : x;
  return normalized(input, row).then(Mul, x.parameter(row)).then(Add, x.parameter(row));
}

Formula rms_norm(const Formula& x) {
  const Dims row = x.row();
  const Formula scale = x.then(Mul, x).statistic(Mean, row).then(Add, kEpsilon).then(Rsqrt);
  return x.then(Mul, scale).then(Mul, x.parameter(row));
}

Formula group_norm(const Formula& x) {
  Shape groups = x.shape();
  const std::int64_t width = draw_divisor(x.choices(), groups[1].common_factor());
  groups[1] = groups[1] / width;
  groups.insert(groups.begin() + 2, width);
  const Formula grouped = x.reshape(groups);
  return normalized(grouped, grouped.all_but({0, 1}))
      .reshape(x.shape())
      .then(Mul, x.parameter({1}))
      .then(Silu);
}

Formula batch_norm(const Formula& x) {
  const Dims channel = {x.choices().percent(50) ? 1 : x.last()};
  const Dims batch = x.all_but(channel);
  const Formula mean = x.reduce(Mean, batch);
  const Formula variance = x.reduce(Var, batch);
  const Formula scale = variance.then(Add, kEpsilon).then(Rsqrt).spread(batch);
  const Formula y =
      x.then(Sub, mean.spread(batch)).then(Mul, scale).then(Mul, x.parameter(channel));
  for (const Formula& statistic : {mean, variance}) {
    if (!x.choices().percent(50)) continue;
    const Value running = x.input_on(channel, x.dtype());
    x.read(running).then(Mul, 0.875).then(Add, statistic.then(Mul, 0.125)).write_to(running);
  }
  return y.then(Relu);
}

// Reduces along the rows for the input's gradient, and across them for those of the parameters.
Formula layer_norm_backward(const Formula& gradient) {
  const Dims row = {gradient.last()};
  const Dims across = gradient.all_but(row);
  const Op average = gradient.builder().swarm.exact ? Sum : Mean;
  const Formula x = gradient.parameter(gradient.all());
  gradient.then(Mul, x).reduce(Sum, across);
  if (gradient.choices().percent(60)) gradient.reduce(Sum, across);
  const Formula scaled = gradient.then(Mul, gradient.parameter(row));
  return scaled.then(Sub, x.then(Mul, scaled.then(Mul, x).statistic(average, row)))
      .then(Sub, scaled.statistic(average, row))
      .then(Mul, gradient.parameter(across, Role::Positive));
}

Formula batch_norm_backward(const Formula& gradient) {
  const Dims channel = {gradient.choices().percent(50) ? 1 : gradient.last()};
  const Dims batch = gradient.all_but(channel);
  const Formula centred = gradient.parameter(gradient.all()).then(Sub, gradient.parameter(channel));
  const Formula projection = gradient.then(Mul, centred).statistic(Sum, batch);
  return gradient.then(Sub, centred.then(Mul, projection))
      .then(Sub, gradient.statistic(Sum, batch));
}

// Heads come from a permute, and the last axis is made even.
Formula heads(Formula x) {
  if (x.choices().percent(65)) x = x.permute(x.choices().permutation(x.rank()));
  const Extent size = x.shape().back();
  require(size.least() > 1);
  return size.common_factor() % 2 == 0 ? x : x.slice(x.last(), 0, size / 2 * 2);
}

Formula rotary_halves(const Formula& input) {
  const Formula x = heads(input);
  const Extent size = x.shape().back();
  const Dims table = {x.last() - 1, x.last()};
  const Formula turned =
      x.slice(x.last(), size / 2, size).then(Neg).cat(x.slice(x.last(), 0, size / 2), x.last());
  return x.then(Mul, x.parameter(table)).then(Add, turned.then(Mul, x.parameter(table)));
}

Formula rotary_pairs(const Formula& input) {
  const Formula x = heads(input);
  Shape pairs = x.shape();
  pairs.back() = pairs.back() / 2;
  pairs.emplace_back(2);
  const Formula paired = x.reshape(pairs);
  const Formula real = paired.select(x.rank(), 0);
  const Formula imaginary = paired.select(x.rank(), 1);
  const Formula cosine = real.parameter({x.last() - 1, x.last()});
  const Formula sine = real.parameter({x.last() - 1, x.last()});
  const Formula first = real.then(Mul, cosine).then(Sub, imaginary.then(Mul, sine));
  const Formula second = imaginary.then(Mul, cosine).then(Add, real.then(Mul, sine));
  if (!x.choices().percent(50)) return second;
  return first.spread({x.rank()}).cat(second.spread({x.rank()}), x.rank()).reshape(x.shape());
}

Formula gated_unit(const Formula& input) {
  const Formula x = heads(input.then(Add, input.parameter({input.last()})));
  const Extent size = x.shape().back();
  if (x.choices().percent(35))
    return x.slice(x.last(), 0, size, 2).then(Relu).then(Mul, x.slice(x.last(), 1, size, 2));
  return x.slice(x.last(), 0, size / 2).then(Silu).then(Mul, x.slice(x.last(), size / 2, size));
}

Formula gelu_and_dropout(const Formula& input) {
  const Formula x = input.then(Add, input.parameter({input.last()}));
  const Formula y =
      x.then(Mul, 0.7071067811865476).then(Erf).then(Add, 1).then(Mul, x).then(Mul, 0.5);
  Builder& builder = y.builder();
  const Value mask = builder.swarm.allows(Uniform) && y.choices().percent(60)
                         ? builder.apply(Lt, {draw_uniform(builder, y.shape(), y.dtype()),
                                              builder.constant(0.8, y.dtype())})
                         : y.input_on(y.all(), DType::Bool);
  return y.then(Mul, y.read(mask)).then(Mul, 1.25);
}

Formula momentum_step(const Formula& gradient) {
  const Value velocity = gradient.input_on(gradient.all(), gradient.dtype());
  const Value weight = gradient.input_on(gradient.all(), gradient.builder().swarm.dtypes[0]);
  const Formula next = gradient.read(velocity).then(Mul, 0.5).then(Add, gradient);
  next.write_to(velocity);
  gradient.read(weight)
      .then(Sub, next.then(Mul, draw_scalar(next.builder(), next.dtype())))
      .write_to(weight);
  return next;
}

Formula adam_step(const Formula& gradient) {
  const Value first = gradient.input_on(gradient.all(), gradient.dtype());
  const Value second = gradient.input_on(gradient.all(), gradient.dtype(), Role::Positive);
  const Value weight = gradient.input_on(gradient.all(), gradient.builder().swarm.dtypes[0]);
  const Formula mean = gradient.read(first).then(Mul, 0.9).then(Add, gradient.then(Mul, 0.1));
  mean.write_to(first);
  const Formula square = gradient.read(second)
                             .then(Mul, 0.999)
                             .then(Add, gradient.then(Mul, gradient).then(Mul, 0.001));
  square.write_to(second);
  const Formula change = mean.then(Div, square.then(Sqrt).then(Add, 1e-8)).then(Mul, 0.01);
  gradient.read(weight).then(Sub, change).write_to(weight);
  return change;
}

constexpr Formula (*kMotifs[])(const Formula&) = {
    softmax,
    softmax_backward,
    causal_attention,
    cross_entropy,
    layer_norm,
    rms_norm,
    group_norm,
    batch_norm,
    rotary_halves,
    layer_norm_backward,
    batch_norm_backward,
    rotary_pairs,
    gated_unit,
    gelu_and_dropout,
    momentum_step,
    adam_step,
};

/// A new input like `x`, but with its last two axes equal, as the scores of attention are.
Value square_input(Builder& builder, Value x) {
  Shape shape = builder.shape(x);
  require(shape.size() >= 2);
  const auto last = shape.rbegin();
  last[0] = last[1] = zip(last[0], last[1], std::ranges::min);
  return builder.input(builder.dtype(x), shape);
}

}  // namespace

void motif_step(Builder& builder) {
  Choices& choices = builder.choices;
  const auto motif = kMotifs[choices.below(std::size(kMotifs))];
  const int mutation_percent = choices.one_of({0, 4, 12});
  try {
    Value x = pick_tensor(builder, 2);
    if (choices.percent(20)) x = square_input(builder, x);
    // A batch is often made of two, as for guidance in a diffusion model.
    if (choices.percent(15))
      x = builder.apply(Op::Cat, {x, tensor_of(builder, builder.shape(x), builder.dtype(x), x)},
                        {0});
    const Formula result = motif({builder, mutation_percent, as_operand_of(builder, x, Op::Var)});
    if (is_narrow(builder.dtype(x))) builder.cast(result, builder.dtype(x));
  } catch (const DeadEnd&) {
    return;  // What was built so far stays.
  }
}

}  // namespace fissure::fuzz
