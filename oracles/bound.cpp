#include "oracles/bound.h"

#include <fmt/format.h>

#include <cfloat>
#include <cstring>

namespace fissure::oracles {
namespace {

template <typename T>
T read(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

double decode_f16(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  const double magnitude = exponent == 31  ? (fraction == 0 ? kInfinity : kNan)
                           : exponent == 0 ? fraction * 0x1p-24
                                           : (1024 + fraction) * 0x1p-25 * (1 << exponent);
  return (bits >> 15) != 0 ? -magnitude : magnitude;
}

std::string describe_key(std::int64_t key, DType dtype) {
  if (!is_floating(dtype)) return std::to_string(key);
  if (dtype == DType::F64) return fmt::format("{}", real_of(key));
  return fmt::format("{}", static_cast<float>(real_of(key)));
}

}  // namespace

const Format& format_of(DType dtype) {
  static constexpr Format kFormats[] = {
      {53, 0x1p-53, DBL_MAX, DBL_MIN, DBL_TRUE_MIN},
      {24, 0x1p-24, FLT_MAX, FLT_MIN, FLT_TRUE_MIN},
      {11, 0x1p-11, 65504, 0x1p-14, 0x1p-24},
      {8, 0x1p-8, 0x1.fep127, 0x1p-126, 0x1p-133},
  };
  return kFormats[static_cast<int>(dtype)];
}

double round_to(double x, DType dtype) {
  if (dtype == DType::F64) return x;
  if (dtype == DType::F32) return static_cast<float>(x);
  const Format& format = format_of(dtype);
  const double magnitude = std::fabs(x);
  if (magnitude > 2 * format.largest) return std::copysign(kInfinity, x);
  // Adding a number whose last bit is worth one step of the dtype makes the hardware round.
  const double binade = std::bit_cast<double>(
      std::bit_cast<std::uint64_t>(std::max(magnitude, format.normal)) & (0x7ffULL << 52));
  const double shifter = binade * format.roundoff * 0x1p53;
  const double rounded = (magnitude + shifter) - shifter;
  return std::copysign(rounded > format.largest ? kInfinity : rounded, x);
}

Bound settled(Bound bound, DType dtype) {
  if (!is_floating(dtype) || !bound.has_numbers()) return bound;
  bound.low = key_of(round_to(bound.lower(), dtype));
  bound.high = key_of(round_to(bound.upper(), dtype));
  bound.unrounded = false;
  return bound;
}

Bound with_either_zero(Bound bound) {
  return bound.has_zero() ? bound.include(-0.0).include(0.0) : bound;
}

Bound with_flushed(Bound bound, DType dtype) {
  if (!bound.has_numbers()) return bound;
  for (const double end : {bound.lower(), bound.upper()}) {
    if (end != 0 && std::fabs(end) < format_of(dtype).normal) bound.include(-0.0).include(0.0);
  }
  return bound;
}

Bound anything(DType dtype) {
  if (is_floating(dtype)) return {key_of(-kInfinity), key_of(kInfinity), true};
  if (dtype == DType::I64) return {INT64_MIN, INT64_MAX};
  return dtype == DType::I32 ? Bound{INT32_MIN, INT32_MAX} : Bound{0, 1};
}

Bound undefined(DType dtype) {
  Bound bound = anything(dtype);
  bound.undefined = true;
  return bound;
}

Bound load(const std::byte* element, DType dtype) {
  switch (dtype) {
    case DType::F64:
      return Bound::real(read<double>(element));
    case DType::F32:
      return Bound::real(read<float>(element));
    case DType::F16:
      return Bound::real(decode_f16(read<std::uint16_t>(element)));
    case DType::BF16:
      return Bound::real(std::bit_cast<float>(std::uint32_t{read<std::uint16_t>(element)} << 16));
    case DType::I64:
      return Bound::integer(read<std::int64_t>(element));
    case DType::I32:
      return Bound::integer(read<std::int32_t>(element));
    case DType::Bool:
      break;
  }
  return Bound::integer(read<std::uint8_t>(element));
}

std::string describe(const Bound& bound, DType dtype) {
  if (!bound.has_numbers()) return "nan";
  const Bound ends = settled(bound, dtype);
  const std::string low = describe_key(ends.low, dtype);
  return (ends.low == ends.high ? low
                                : fmt::format("[{}, {}]", low, describe_key(ends.high, dtype))) +
         (bound.nan ? " or nan" : "");
}

}  // namespace fissure::oracles
