#include "oracles/bound.h"

#include <c10/util/BFloat16.h>
#include <c10/util/Float8_e4m3fn.h>
#include <c10/util/Float8_e5m2.h>
#include <c10/util/Half.h>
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

/// By way of torch's own types.
template <typename T>
Bound read_narrow(const std::byte* element) {
  return Bound::real(static_cast<float>(read<T>(element)));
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
  static constexpr Format kE4M3 = {4, 0x1p-4, 448, 0x1p-6, 0x1p-9, 448};
  static constexpr Format kE5M2 = {3, 0x1p-3, 57344, 0x1p-14, 0x1p-16};
  if (is_fp8(dtype)) return dtype == DType::F8E4M3 ? kE4M3 : kE5M2;
  return kFormats[static_cast<int>(dtype)];
}

double round_to(double x, DType dtype) {
  if (dtype == DType::F64) return x;
  if (dtype == DType::F32) return static_cast<float>(x);
  const Format& format = format_of(dtype);
  const double magnitude = std::fabs(x);
  if (magnitude > 2 * format.largest) return std::copysign(format.overflow, x);
  // Adding a number whose last bit is worth one step of the dtype makes the hardware round.
  const double binade = std::bit_cast<double>(
      std::bit_cast<std::uint64_t>(std::max(magnitude, format.normal)) & (0x7ffULL << 52));
  const double shifter = binade * format.roundoff * 0x1p53;
  const double rounded = (magnitude + shifter) - shifter;
  return std::copysign(rounded > format.largest ? format.overflow : rounded, x);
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
  if (dtype == DType::Bool) return {0, 1};
  const std::int64_t largest = INT64_MAX >> (64 - 8 * size_of(dtype));
  return is_unsigned(dtype) ? Bound{0, 2 * largest + 1} : Bound{-largest - 1, largest};
}

Bound undefined(DType dtype) {
  Bound bound = anything(dtype);
  bound.undefined = true;
  return bound;
}

Bound load(const std::byte* element, DType dtype) {
  switch (dtype) {
    case DType::F64:
    case DType::C128:
      return Bound::real(read<double>(element));
    case DType::F32:
    case DType::C64:
      return Bound::real(read<float>(element));
    case DType::F16:
      return read_narrow<c10::Half>(element);
    case DType::BF16:
      return read_narrow<c10::BFloat16>(element);
    case DType::F8E4M3:
      return read_narrow<c10::Float8_e4m3fn>(element);
    case DType::F8E5M2:
      return read_narrow<c10::Float8_e5m2>(element);
    case DType::I64:
      return Bound::integer(read<std::int64_t>(element));
    case DType::I32:
      return Bound::integer(read<std::int32_t>(element));
    case DType::I16:
      return Bound::integer(read<std::int16_t>(element));
    case DType::I8:
      return Bound::integer(read<std::int8_t>(element));
    case DType::U8:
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
