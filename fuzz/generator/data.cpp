#include "fuzz/generator/data.h"

#include "case_format/data.h"
#include "compiler/graph/arithmetic.h"

namespace fissure::fuzz {
namespace {

using corpus::Data;
using Kind = Data::Kind;

constexpr int kF32Bits = 24;

// Lists have prime lengths, so that they fall differently on each row.
Data factors(Choices& choices, DType dtype, std::int64_t count) {
  Data data{.kind = Kind::Values};
  for (int i = choices.one_of({7, 11, 13}); i > 0; --i) {
    const double factor =
        count > 64 ? choices.one_of({1.0, -1.0}) : choices.one_of({1.0, -1.0, 2.0, 0.5});
    data.values.push_back(held_as(factor, dtype));
  }
  return data;
}

// Dense special values turn every row into NaN. So there are also a few among many plain ones, and
// whole runs of one.
Data special(Choices& choices, DType dtype, double range, std::uint64_t seed) {
  const int kind = choices.weighted({4, 3, 4, 2});
  if (kind == 0) return {Kind::Special, -range, range, seed};
  if (kind == 3) return {Kind::Integers, -range, range, seed};
  const std::vector<Scalar> specials = corpus::special_values(dtype);
  const auto draw = [&] {
    return specials[choices.below(choices.percent(35) ? std::ssize(specials) : 3)];
  };
  Data data{.kind = Kind::Values, .values = {draw()}};
  if (kind == 2) {
    if (choices.percent(25)) data.values.push_back(draw());
    return data;
  }
  const corpus::Storage plain{dtype, 0, {Kind::Integers, -range, range, seed}};
  for (int i = choices.one_of({5, 13, 37}); i > 1; --i)
    data.values.push_back(corpus::element_at(plain, i));
  std::swap(data.values[0], data.values[choices.below(std::ssize(data.values))]);
  return data;
}

Data wide(Choices& choices, DType dtype, std::uint64_t seed) {
  double range = 60'000;
  if (dtype == DType::I64) range = choices.one_of({0x1p33, 0x1p52});
  if (dtype == DType::I32) range = choices.one_of({1e5, 0x1p31 - 1});
  if (dtype == DType::F64) range = choices.one_of({1e5, 0x1p33});
  if (dtype == DType::F32 || dtype == DType::BF16) range = choices.one_of({5e3, 2e5});
  return {Kind::Integers, choices.percent(40) ? 1 : -range, range, seed};
}

}  // namespace

Flavour draw_flavour(Choices& choices, const Swarm& swarm) {
  const int special = swarm.has(Trait::SpecialValues) ? 24 : 0;
  return static_cast<Flavour>(
      choices.weighted({swarm.exact ? 24 : 6, 4, 2, swarm.exact ? 4 : 20, 3, special}));
}

int exact_bits(const Builder& builder) {
  int bits = builder.swarm.exact ? 6 : 3;
  for (const Value x : builder.tensors()) {
    const Facts& facts = builder.facts(x);
    if (part_of(builder.dtype(x)) == DType::F32 && facts.degree > 0) {
      bits = std::min(bits, (kF32Bits - facts.bits) / facts.degree);
    }
  }
  return std::max(bits, builder.swarm.elements > (1 << 20) ? 1 : 2);
}

namespace {

/// Its range may be wider than the dtype.
Data draw_recipe(Choices& choices, Flavour flavour, int bits, DType dtype, Role role,
                 std::int64_t bound) {
  const auto seed = static_cast<std::uint64_t>(choices.below(256));
  const auto range = static_cast<double>((1 << bits) - 1);
  if (role == Role::Index) return {Kind::Integers, 0, static_cast<double>(bound - 1), seed};
  if (dtype == DType::Bool) {
    // Mostly true is what makes "all" depend on every element.
    return {Kind::Integers, 0, flavour == Flavour::Positive ? 15.0 : 1.0, seed};
  }
  if (flavour == Flavour::Special) return special(choices, dtype, range, seed);
  const bool is_real = flavour == Flavour::Real && is_floating(dtype);
  if (role == Role::Unit) return {Kind::Uniform, 0.0625, 0.9375, seed};
  if (role == Role::Factor) return factors(choices, dtype, bound);
  if (role == Role::Distinct) return {Kind::Uniform, -range, range, seed};
  if (role == Role::Positive || flavour == Flavour::Positive) {
    return {is_real ? Kind::Uniform : Kind::Integers, 1, range + 1, seed};
  }
  if (flavour == Flavour::Negative) return {Kind::Integers, -range - 1, -1, seed};
  if (flavour == Flavour::Wide) return wide(choices, dtype, seed);
  if (!is_real) return {Kind::Integers, -range, range, seed};
  const double high = choices.one_of({1.0, 2.0, 4.0});
  return {Kind::Uniform, choices.percent(25) ? 0.125 : -high, high, seed};
}

}  // namespace

Data draw_data(Choices& choices, Flavour flavour, int bits, DType dtype, Role role,
               std::int64_t bound) {
  Data data = draw_recipe(choices, flavour, bits, part_of(dtype), role, bound);
  if (size_of(dtype) > 2 || dtype == DType::Bool || is_half(dtype)) return data;
  const auto end = [&](double beyond) {
    return std::visit([](auto x) { return static_cast<double>(x); }, held_as(beyond, dtype));
  };
  const double largest = dtype == DType::F8E5M2 ? 57344 : end(1e9);
  // An unsigned dtype takes the whole range, moved up.
  if (is_unsigned(dtype) && data.low < 0) data.high -= std::exchange(data.low, 0);
  data.low = std::max(data.low, end(-largest - 1));
  data.high = std::min(data.high, largest);
  return data;
}

Scalar draw_number(Choices& choices, const Swarm& swarm, DType dtype) {
  if (dtype == DType::Bool) return choices.percent(50);
  const int special = swarm.has(Trait::SpecialValues) ? 4 : 0;
  const int kind = choices.weighted({8, 6, swarm.exact && is_floating(dtype) ? 1 : 4, special});
  if (kind == 0) return held_as(choices.one_of({1.0, 0.0, 2.0, -1.0}), dtype);
  if (kind == 1) return held_as(choices.one_of({3.0, -2.0, 4.0, 7.0, -5.0, 1.5, -0.5}), dtype);
  if (kind == 3) return choices.one_of(corpus::special_values(dtype));
  if (is_integer(dtype) && size_of(dtype) < 4) {
    return held_as(choices.one_of<std::int64_t>({7, 8, 15, 16, 100, -100, 255, 20'000}), dtype);
  }
  if (dtype == DType::I32) return choices.one_of<std::int64_t>({31, 32, 255, 65'537, -(1 << 30)});
  if (dtype == DType::I64) {
    return choices.one_of<std::int64_t>(
        {33, 64, 1 << 30, 0x8000'0000, -0x1'0000'0001, 0x20'0000'0000'0001});
  }
  return held_as(choices.one_of({0.1, 1.0 / 3, 3.141592653589793, 1e-5, -0.7071067811865476,
                                 1.0000001192092896, 1234.5678901234567}),
                 dtype);
}

}  // namespace fissure::fuzz
