#include "compiler/schedule/folder.h"

#include <limits>
#include <numbers>

namespace fissure {
namespace {

using kernel::Type;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

// Argmax and Argmin: (value, position). Deviation: (count, mean, deviation). SumExp: (maximum,
// sum).
std::vector<DType> fields_of(const Fold& fold) {
  if (gives_position(fold.combine)) return {fold.dtype, DType::I64};
  const int count = fold.combine == Combine::Deviation ? 3
                    : fold.combine == Combine::SumExp  ? 2
                                                       : 1;
  std::vector<DType> fields(count, fold.dtype);
  return fields;
}

Reg Folder::number(double value) { return emitter_.number(kernel::type_of(fold_.dtype), value); }

State Folder::identity() {
  const auto plain = [&](Combine combine) {
    return emitter_.constant(kernel::type_of(fold_.dtype), identity_of(combine, fold_.dtype));
  };
  if (gives_position(fold_.combine)) {
    return {plain(fold_.combine == Combine::Argmax ? Combine::Max : Combine::Min),
            emitter_.number(Type::I64, std::numeric_limits<std::int64_t>::max())};
  }
  if (fold_.combine == Combine::Deviation) return {number(0), number(0), number(0)};
  if (fold_.combine == Combine::SumExp) return {number(-kInfinity), number(0)};
  return {plain(fold_.combine)};
}

State Folder::gather(std::span<const Item> items) {
  if (!fold_.partial && fold_.combine == Combine::Deviation) return gather_deviation(items);
  if (!fold_.partial && fold_.combine == Combine::SumExp) return gather_exponentials(items);
  // Items that are valid together are merged first, and masked once.
  State total;
  for (std::size_t i = 0; i < items.size();) {
    const Reg valid = items[i].valid;
    State run;
    for (; i < items.size() && items[i].valid == valid; ++i) {
      State state = items[i].values;
      if (!fold_.partial && gives_position(fold_.combine)) {
        state.push_back(emitter_.cast(emitter_.reg(items[i].position), Type::I64));
      }
      run = run.empty() ? state : merge(run, state);
    }
    const State nothing = identity();
    for (std::size_t f = 0; f < run.size(); ++f) run[f] = emitter_.where(valid, run[f], nothing[f]);
    total = total.empty() ? run : merge(total, run);
  }
  return total;
}

// In two passes over the registers, which takes one division for all the items.
State Folder::gather_deviation(std::span<const Item> items) {
  const Fold plain{.combine = Combine::Sum, .dtype = fold_.dtype};
  const auto sum_of = [&](const auto& function) {
    std::vector<Item> mapped(items.begin(), items.end());
    for (Item& item : mapped) item.values = {function(item.values[0])};
    return Folder(emitter_, plain).gather(mapped)[0];
  };
  const Reg count = sum_of([&](Reg) { return number(1); });
  const Reg share = op(Op::Div, number(1), op(Op::Maximum, count, number(1)));
  const Reg mean = op(Op::Mul, sum_of([](Reg value) { return value; }), share);
  return {count, mean, sum_of([&](Reg value) {
            const Reg distance = op(Op::Sub, value, mean);
            return op(Op::Mul, distance, distance);
          })};
}

State Folder::gather_exponentials(std::span<const Item> items) {
  const Reg maximum =
      Folder(emitter_, {.combine = Combine::Max, .dtype = fold_.dtype}).gather(items)[0];
  std::vector<Item> mapped(items.begin(), items.end());
  for (Item& item : mapped) item.values = {exp_below(item.values[0], maximum)};
  return {maximum,
          Folder(emitter_, {.combine = Combine::Sum, .dtype = fold_.dtype}).gather(mapped)[0]};
}

// While all so far is -inf, each term is 0 rather than NaN: a larger element may still come.
//
// A power of two takes a quarter of the instructions of an f32 exp. Its exponent is rounded, so a
// term exp(-d) is off by d * exp(-d) roundings, which is less than one of a sum that is at least 1.
Reg Folder::exp_below(Reg value, Reg maximum) {
  const Reg shift = emitter_.where(op(Op::Eq, maximum, number(-kInfinity)), number(0), maximum);
  const Reg distance = op(Op::Sub, value, shift);
  if (fold_.dtype != DType::F32) return emitter_.compute(Op::Exp, {distance});
  return emitter_.compute(Op::Exp2, {op(Op::Mul, distance, number(std::numbers::log2e))},
                          kernel::kMayFlush);
}

State Folder::merge(const State& a, const State& b) {
  switch (fold_.combine) {
    case Combine::Sum:
      return {op(Op::Add, a[0], b[0])};
    case Combine::Prod:
      return {op(Op::Mul, a[0], b[0])};
    case Combine::Max:
      return {op(Op::Maximum, a[0], b[0])};
    case Combine::Min:
      return {op(Op::Minimum, a[0], b[0])};
    case Combine::Deviation:
      return merge_deviations(a, b);
    case Combine::SumExp: {
      const Reg maximum = op(Op::Maximum, a[0], b[0]);
      const Reg first = op(Op::Mul, a[1], exp_below(a[0], maximum));
      return {maximum, op(Op::Add, first, op(Op::Mul, b[1], exp_below(b[0], maximum)))};
    }
    default:
      return merge_positions(a, b);
  }
}

State Folder::merge_positions(const State& a, const State& b) {
  Reg better = op(fold_.combine == Combine::Argmax ? Op::Gt : Op::Lt, b[0], a[0]);
  Reg tied = op(Op::Eq, b[0], a[0]);
  if (is_floating(fold_.dtype)) {
    const Reg a_is_nan = emitter_.compute(Op::IsNan, {a[0]});
    const Reg b_is_nan = emitter_.compute(Op::IsNan, {b[0]});
    better = op(Op::BitwiseOr, better, op(Op::Gt, b_is_nan, a_is_nan));
    tied = op(Op::BitwiseOr, tied, emitter_.both(a_is_nan, b_is_nan));
  }
  const Reg take = op(Op::BitwiseOr, better, emitter_.both(tied, op(Op::Lt, b[1], a[1])));
  return {emitter_.where(take, b[0], a[0]), emitter_.where(take, b[1], a[1])};
}

// Chan's formula. The distance is squared last, so that an empty side adds exactly 0.
State Folder::merge_deviations(const State& a, const State& b) {
  const Reg count = op(Op::Add, a[0], b[0]);
  const Reg share = op(Op::Div, b[0], op(Op::Maximum, count, number(1)));
  const Reg distance = op(Op::Sub, b[1], a[1]);
  const Reg weighted = op(Op::Mul, distance, op(Op::Mul, a[0], share));
  const Reg mean = op(Op::Add, a[1], op(Op::Mul, distance, share));
  const Reg within = op(Op::Add, a[2], b[2]);
  return {count, mean, op(Op::Add, within, op(Op::Mul, weighted, distance))};
}

Reg Folder::result(const State& state) {
  if (fold_.combine != Combine::SumExp) return state.back();
  const Reg all_lowest = op(Op::Eq, state[0], number(-kInfinity));
  return emitter_.where(all_lowest, number(std::numeric_limits<double>::quiet_NaN()), state[1]);
}

State Folder::accumulator() {
  State state = identity();
  for (Reg& field : state) field = emitter_.mutable_copy(field);
  return state;
}

void Folder::accumulate(const State& accumulator, const State& state) {
  const State merged = merge(accumulator, state);
  for (std::size_t f = 0; f < merged.size(); ++f) emitter_.assign(accumulator[f], merged[f]);
}

}  // namespace fissure
