// All that one element may be under the numeric contract: the numbers from a lower to an upper end,
// and perhaps NaN.
//
// Ends are keys: i64 numbers in the order of what they stand for. An integer or a bool is its own
// key. A floating-point end is a float64 whatever the dtype, and its key puts -0 just below +0. An
// f32 end need not be an f32: a product that may be fused into a sum holds its unrounded value too.
#pragma once

#include <fissure/types.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string>

namespace fissure::oracles {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline std::int64_t key_of(double x) {
  const auto bits = std::bit_cast<std::int64_t>(x);
  return bits < 0 ? bits ^ INT64_MAX : bits;
}

inline double real_of(std::int64_t key) {
  return std::bit_cast<double>(key < 0 ? key ^ INT64_MAX : key);
}

/// By default it holds nothing, and is grown by `include`.
struct Bound {
  std::int64_t low = INT64_MAX;
  std::int64_t high = INT64_MIN;
  bool nan = false;
  bool unrounded = false;    // An f32 result whose rounding a later addition may skip.
  bool exponential = false;  // A result of Exp, which a sum may rescale.
  bool undefined = false;    // Not even one number: LLVM's poison times 0 need not be 0.

  static Bound integer(std::int64_t x) { return {x, x}; }
  static Bound real(double x) { return Bound().include(x); }

  [[nodiscard]] double lower() const { return real_of(low); }
  [[nodiscard]] double upper() const { return real_of(high); }
  [[nodiscard]] bool has_numbers() const { return low <= high; }
  [[nodiscard]] bool has(std::int64_t key) const { return low <= key && key <= high; }
  [[nodiscard]] bool has_zero() const { return has(key_of(-0.0)) || has(key_of(0.0)); }
  [[nodiscard]] bool is_point() const { return nan ? !has_numbers() : low == high; }

  /// Whether it holds all that `other` does.
  [[nodiscard]] bool holds(const Bound& other) const {
    if (undefined) return true;
    return (nan || !other.nan) && (!other.has_numbers() || (has(other.low) && has(other.high)));
  }

  Bound& include_key(std::int64_t key) {
    low = std::min(low, key);
    high = std::max(high, key);
    return *this;
  }

  Bound& include(double x) {
    if (!std::isnan(x)) return include_key(key_of(x));
    nan = true;
    return *this;
  }

  Bound& include(const Bound& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
    nan |= other.nan;
    unrounded |= other.unrounded;
    exponential |= other.exponential;
    undefined |= other.undefined;
    return *this;
  }
};

/// The limits of a floating dtype.
struct Format {
  int precision;                // Significant bits.
  double roundoff;              // 2^-precision, the largest relative error of a rounding.
  double largest;               // Finite.
  double normal;                // The smallest normal number.
  double subnormal;             // The smallest one above zero.
  double overflow = kInfinity;  // What a number rounds to that is too large.
};

const Format& format_of(DType dtype);

/// To the nearest number of a floating dtype, with ties to even.
double round_to(double x, DType dtype);

/// The bound of a value that has certainly been rounded to its dtype.
Bound settled(Bound bound, DType dtype);

/// With both zeros, if it has either.
Bound with_either_zero(Bound bound);

/// With zero, if it has a subnormal.
Bound with_flushed(Bound bound, DType dtype);

/// What is unspecified.
Bound anything(DType dtype);

/// What is unspecified, and makes all that is computed from it so.
Bound undefined(DType dtype);

/// The point that lies in memory. A bool's byte is taken as it is, so that one of 2 is wrong. Of a
/// complex element it is the real part.
Bound load(const std::byte* element, DType dtype);

/// "1.5", "[1.5, 1.5000001]" or "[0, inf] or nan".
std::string describe(const Bound& bound, DType dtype);

}  // namespace fissure::oracles
