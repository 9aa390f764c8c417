// The host arithmetic that is too long for a row of the op table: where C++ has no function, or
// leaves undefined what <fissure/op.h> defines.
#pragma once

#include <cmath>
#include <concepts>
#include <limits>
#include <numbers>
#include <numeric>
#include <type_traits>

namespace fissure::host {

/// Arithmetic on the result wraps, if it is an integer: it is never promoted to an int.
template <typename T>
auto wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return 0U + static_cast<std::make_unsigned_t<T>>(x);
  } else {
    return x;
  }
}

/// Functions are computed in a wider type, so that libm's own error stays far inside CUDA's budget.
inline double wide(float x) { return x; }
inline long double wide(double x) { return x; }

template <typename T>
auto magnitude(T x) {
  if constexpr (std::is_integral_v<T>) {
    return wrapping(static_cast<T>(x < 0 ? -wrapping(x) : wrapping(x)));
  } else {
    return std::fabs(x);
  }
}

template <typename T>
T quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0 || b == -1) return wrapping(a) * wrapping(b);
  }
  return a / b;
}

template <typename T>
T fmod(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 ? a : b == -1 ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

template <typename T>
T remainder(T a, T b) {
  const T rest = host::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <typename T>
T pow(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    auto result = wrapping(T(1));
    for (auto square = wrapping(base), rest = wrapping(exponent); rest != 0; rest >>= 1) {
      if ((rest & 1) != 0) result *= square;
      square *= square;
    }
    return result;
  } else {
    // glibc's pow is within an ulp as it is, and its powl is wrong at an exponent of -2^63.
    return std::pow(double{base}, double{exponent});
  }
}

template <bool kLarger, typename T>
T extreme(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isunordered(a, b)) return a + b;
    if (a == b) return std::signbit(a) == kLarger ? b : a;
  }
  return (a < b) == kLarger ? b : a;
}

template <std::integral T>
bool shifts_out(T count) {
  return wrapping(count) >= 8 * sizeof(T);
}

template <std::floating_point T>
T one_plus_exp_of_negated(T x) {
  return 1 + static_cast<T>(std::exp(-wide(x)));
}

/// std::lgamma writes a global, so it can't be called from several threads.
inline long double lgamma(long double x) {
  int sign = 0;
  return ::lgammal_r(x, &sign);
}

/// Newton's method, where `step(x)` is f(x) / f'(x). Convergence is quadratic, so the step after
/// one of 2^-34 would be lost to rounding.
template <std::floating_point T, typename Step>
T newton(T x, Step step) {
  for (int i = 0; i < 12; ++i) {
    const T change = step(x);
    x -= change;
    if (std::fabs(change) <= std::fabs(x) * 0x1p-34) break;
  }
  return x;
}

template <std::floating_point T>
T erf_slope(T x) {
  return 2 * std::numbers::inv_sqrtpi_v<T> * std::exp(-x * x);
}

/// For y up to 1/2. log(erfc(x)) is concave and below -x^2, so the steps descend straight to it.
template <std::floating_point T>
T erfcinv_tail(T y) {
  if (y == 0) return std::numeric_limits<T>::infinity();
  if (!(y > 0)) return std::numeric_limits<T>::quiet_NaN();
  return newton(std::sqrt(-std::log(y)), [y](T x) {
    const T tail = std::erfc(x);
    return -std::log(tail / y) * tail / erf_slope(x);
  });
}

// The subtractions in these two are exact, so neither tail loses digits.

template <std::floating_point T>
T erfinv(T y) {
  if (y == 0) return y;
  if (!(std::fabs(y) <= 0.5)) return std::copysign(erfcinv_tail(1 - std::fabs(y)), y);
  return newton(y / erf_slope(T(0)), [y](T x) { return (std::erf(x) - y) / erf_slope(x); });
}

template <std::floating_point T>
T erfcinv(T y) {
  if (y >= 1.5) return -erfcinv_tail(2 - y);
  return y > 0.5 ? host::erfinv(1 - y) : erfcinv_tail(y);
}

}  // namespace fissure::host
