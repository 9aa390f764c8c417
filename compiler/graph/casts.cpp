// Op::Cast on the host.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "compiler/graph/elements.h"

namespace fissure {
namespace {

double power_of_two(int exponent) { return decode<double>(Bits(1023 + exponent) << 52); }

template <typename Format>
double widen(Format x) {
  const int magnitude = x.bits & ~Format::kSign;
  if (magnitude > Format::kOverflow) return std::numeric_limits<double>::quiet_NaN();
  // A subnormal has the exponent of the least normal number, without the leading one.
  const int exponent = std::max(magnitude >> Format::kFraction, 1);
  const int units = magnitude - ((exponent - 1) << Format::kFraction);
  const double value = magnitude == Format::kOverflow && !Format::kSaturates
                           ? std::numeric_limits<double>::infinity()
                           : units * power_of_two(exponent - Format::kBias - Format::kFraction);
  return (x.bits & Format::kSign) != 0 ? -value : value;
}

template <typename Format>
void narrow(double x, Format& result) {
  const double magnitude = std::fabs(x);
  const int exponent =
      std::max(static_cast<int>(encode(magnitude) >> 52) - 1023, 1 - Format::kBias);
  int bits = std::isnan(x) ? Format::kNan : Format::kOverflow;
  if (exponent <= Format::kBias + 1) {
    // Units that round up to the next binade carry into the exponent.
    const double units = std::rint(magnitude * power_of_two(Format::kFraction - exponent));
    bits = std::min(((exponent + Format::kBias - 1) << Format::kFraction) + static_cast<int>(units),
                    Format::kOverflow);
  }
  result.bits = std::signbit(x) && !std::isnan(x) ? bits | Format::kSign : bits;
}

template <typename To>
To saturate(double x) {
  using Limits = std::numeric_limits<To>;
  if (std::isnan(x)) return 0;
  if (x >= static_cast<double>(Limits::max())) return Limits::max();
  return x <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<To>(x);
}

template <typename To, typename From>
To convert(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_class_v<From>) {
    return convert<To>(widen(x));
  } else if constexpr (std::is_class_v<To>) {
    To result;
    narrow(std::is_integral_v<From> ? static_cast<float>(x) : static_cast<double>(x), result);
    return result;
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return saturate<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

template <typename From, typename To>
void cast_lanes(Bits* result, const Bits* a, const Bits*, const Bits*, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) result[i] = encode(convert<To>(decode<From>(a[i])));
}

template <std::size_t... kPairs>
constexpr std::array<LaneFunction, sizeof...(kPairs)> all_casts(std::index_sequence<kPairs...>) {
  return {&cast_lanes<Element<kPairs / kDTypeCount>, Element<kPairs % kDTypeCount>>...};
}

Bits cast_one(Bits bits, DType from, DType to) {
  Bits result = 0;
  cast_function(from, to)(&result, &bits, nullptr, nullptr, 1);
  return result;
}

}  // namespace

LaneFunction cast_function(DType from, DType to) {
  static constexpr auto kCasts = all_casts(std::make_index_sequence<kDTypeCount * kDTypeCount>());
  return kCasts[static_cast<std::size_t>(from) * kDTypeCount + static_cast<std::size_t>(to)];
}

Bits to_bits(Scalar value, DType dtype) {
  constexpr std::array kHeld = {DType::F64, DType::I64, DType::Bool};
  const Bits bits = std::visit([](auto number) { return encode(number); }, value);
  return cast_one(bits, kHeld[value.index()], part_of(dtype));
}

Scalar from_bits(Bits bits, DType dtype) {
  dtype = part_of(dtype);
  if (is_floating(dtype)) return decode<double>(cast_one(bits, dtype, DType::F64));
  if (is_integer(dtype)) return decode<std::int64_t>(cast_one(bits, dtype, DType::I64));
  return bits != 0;
}

}  // namespace fissure
