#include "oracles/real_rules.h"

#include <cfloat>
#include <numbers>

namespace fissure::oracles::real {
namespace {

const Bound kZero = Bound::real(0.0);
const Bound kOne = Bound::real(1.0);

class Samples {
 public:
  explicit Samples(const Bound& bound) {
    if (bound.nan) values_[count_++] = kNan;
    if (!bound.has_numbers()) return;
    values_[count_++] = bound.lower();
    if (bound.low == bound.high) return;
    values_[count_++] = bound.upper();
    for (const double landmark : {-DBL_MAX, -1.0, -0.0, 0.0, 1.0, 2.0, DBL_MAX}) {
      const std::int64_t key = key_of(landmark);
      if (bound.low < key && key < bound.high) values_[count_++] = landmark;
    }
  }

  [[nodiscard]] const double* begin() const { return values_; }
  [[nodiscard]] const double* end() const { return values_ + count_; }

 private:
  double values_[10];
  int count_ = 0;
};

/// Calls `grow(result, x, y)` for each pair of samples.
template <typename Grow>
Bound sampled(const Bound& a, const Bound& b, Grow grow) {
  Bound result;
  const Samples ys(b);
  for (const double x : Samples(a)) {
    for (const double y : ys) grow(result, x, y);
  }
  return result;
}

/// Includes the numbers of type T within `ulps` steps of the one nearest to `exact`. Zeros and
/// infinities are exact, and no error changes a sign.
template <typename T, typename Word, typename Exact>
void include_near(Bound& result, Exact exact, int ulps) {
  const T nearest = static_cast<T>(exact);
  result.include(nearest);
  if (exact == 0 || !std::isfinite(exact)) return;
  if (std::fabs(exact) * (1 - 0x1p-16) > std::numeric_limits<T>::max()) {
    // The last step of a function may be a product that fuses with a sum, and so doesn't overflow.
    result.include(static_cast<double>(exact * (1 - 0x1p-16)));
    return;
  }
  const Word steps = std::bit_cast<Word>(std::fabs(nearest));
  const Word infinite = std::bit_cast<Word>(std::numeric_limits<T>::infinity());
  for (const Word end : {std::max<Word>(steps - ulps, 0), std::min<Word>(steps + ulps, infinite)}) {
    result.include(std::copysign(std::bit_cast<T>(end), nearest));
  }
}

template <typename Exact>
void include_near(Bound& result, Exact exact, DType dtype, int ulps) {
  if (dtype == DType::F64) return include_near<double, std::int64_t>(result, exact, ulps);
  include_near<float, std::int32_t>(result, exact, ulps);
}

/// x + y, rounded once.
double rounded_sum(double x, double y, DType dtype) {
  const double sum = x + y;
  if (dtype == DType::F64) return sum;
  // Rounding the float64 sum to odd keeps what the second rounding needs to know.
  const double y_part = sum - x;
  const double lost = (x - (sum - y_part)) + (y - y_part);
  const bool even = (std::bit_cast<std::uint64_t>(sum) & 1) == 0;
  if (!std::isfinite(sum) || lost == 0 || !even) return round_to(sum, dtype);
  return round_to(real_of(key_of(sum) + (lost > 0 ? 1 : -1)), dtype);
}

bool is_zero(const Bound& a) { return a.has_numbers() && a.lower() == 0 && a.upper() == 0; }

/// Whether the sign of `slope` changes within a bound, for a sine or cosine as the slope.
bool crosses_zero(const Bound& a, double (*slope)(double), int direction) {
  if (!a.has_numbers() || a.low == a.high) return false;
  if (!(a.upper() - a.lower() < 3)) return true;
  return direction * slope(a.lower()) <= 0 && direction * slope(a.upper()) >= 0;
}

Bound wave(RealFunction function, double (*slope)(double), const Bound& operand,
           const Precision& precision) {
  const Bound a = settled(operand, precision.dtype);
  Bound result = approximate(function, a, kZero, precision);
  if (crosses_zero(a, slope, -1)) include_near(result, 1.0, precision.dtype, precision.ulps);
  if (crosses_zero(a, slope, 1)) include_near(result, -1.0, precision.dtype, precision.ulps);
  return result;
}

/// A remainder is linear in its operands as long as the quotient stays the same whole number.
/// Otherwise it lies anywhere in `range`.
template <typename Rest>
Bound modulo(const Bound& a, const Bound& b, const Bound& range, Rest rest) {
  Bound quotients;
  Bound result = sampled(a, b, [&](Bound& grown, double x, double y) {
    const double value = rest(x, y);
    grown.include(value);
    if (!std::isnan(x) && !std::isnan(y)) quotients.include(std::round((x - value) / y) + 0.0);
  });
  const bool points = a.low == a.high && b.low == b.high;
  const bool linear = quotients.is_point() && std::fabs(quotients.lower()) < 0x1p40;
  if (a.has_numbers() && b.has_numbers() && !points && !linear) result.include(range);
  return result;
}

/// a - whole(a / b) * b, or nothing if the contract rules that out.
Bound by_quotient(const Bound& a, const Bound& b, double (*whole)(double),
                  const Precision& precision) {
  if (precision.exact_remainders) return {};
  const Bound quotient = exact(whole, div(a, b, precision), precision.dtype);
  Bound result = sub(a, mul(quotient, b, precision), precision);
  // Libraries correct the difference in further steps, in which an infinite quotient cancels.
  if (quotient.has_numbers() && (std::isinf(quotient.lower()) || std::isinf(quotient.upper())))
    result.include(std::numeric_limits<double>::quiet_NaN());
  return result;
}

}  // namespace

Bound exact(double (*function)(double), const Bound& a, DType dtype) {
  Bound result;
  for (const double x : Samples(settled(a, dtype))) result.include(function(x));
  return result;
}

Bound test(bool (*predicate)(double, double), const Bound& a, const Bound& b, DType dtype) {
  return sampled(settled(a, dtype), settled(b, dtype),
                 [&](Bound& result, double x, double y) { result.include_key(predicate(x, y)); });
}

Bound approximate(RealFunction function, const Bound& a, const Bound& b,
                  const Precision& precision) {
  const DType dtype = precision.dtype;
  return sampled(a, b, [&](Bound& result, double x, double y) {
    if (dtype == DType::F64) {
      include_near(result, function.wide(x, y), dtype, precision.ulps);
    } else {
      include_near(result, function.narrow(x, y), dtype, precision.ulps);
    }
  });
}

Bound neg(const Bound& a, const Bound&, const Precision&) {
  Bound result = a;
  result.low = ~a.high;
  result.high = ~a.low;
  return result;
}

Bound abs(const Bound& a, const Bound&, const Precision&) {
  Bound result = a;
  if (!a.has_numbers()) return result;
  result.low = std::max<std::int64_t>({a.low, ~a.high, 0});
  result.high = std::max(a.high, ~a.low);
  return result;
}

Bound relu(const Bound& a, const Bound&, const Precision& precision) {
  return maximum(a, kZero, precision);
}

Bound sign(const Bound& a, const Bound&, const Precision& precision) {
  return with_either_zero(
      exact([](double x) { return x > 0   ? 1.0
                                  : x < 0 ? -1.0
                                          : 0.0; }, a, precision.dtype));
}

Bound frac(const Bound& a, const Bound&, const Precision& precision) {
  const Bound whole = exact([](double x) { return std::trunc(x); }, a, precision.dtype);
  Bound result = sub(a, whole, precision);
  // A fused product can be a whole step away from its rounded self, and above 2^22 that is past 1.
  if (result.has_numbers() && std::max(-a.lower(), a.upper()) < 0x1p22) {
    result.low = std::max(result.low, key_of(-1.0));
    result.high = std::min(result.high, key_of(1.0));
  }
  return with_either_zero(result);
}

Bound signbit(const Bound& a, const Bound&, const Precision& precision) {
  if (a.nan) return anything(DType::Bool);
  return test([](double x, double) { return std::signbit(x); }, a, kZero, precision.dtype);
}

Bound sqrt(const Bound& a, const Bound&, const Precision& precision) {
  return sampled(settled(a, precision.dtype), kZero, [&](Bound& result, double x, double) {
    include_near(result, std::sqrt(x), precision.dtype, precision.ulps);
  });
}

Bound invert(const Bound& a, const Bound&, const Precision& precision) {
  return div(kOne, a, precision);
}

Bound exp(const Bound& a, const Bound&, const Precision& precision) {
  return approximate(real_function([](auto x, auto) { return std::exp(x); }), a, kZero,
                     {precision.dtype, kExpUlps + precision.extra_ulps});
}

Bound sigmoid(const Bound& a, const Bound&, const Precision& precision) {
  return div(kOne, add(kOne, exp(neg(a, a, precision), a, precision), precision), precision);
}

Bound silu(const Bound& a, const Bound&, const Precision& precision) {
  return div(a, add(kOne, exp(neg(a, a, precision), a, precision), precision), precision);
}

Bound sin(const Bound& a, const Bound&, const Precision& precision) {
  return wave(
      real_function([](auto x, auto) { return std::sin(x); }), [](double x) { return std::cos(x); },
      a, precision);
}

Bound cos(const Bound& a, const Bound&, const Precision& precision) {
  return wave(
      real_function([](auto x, auto) { return std::cos(x); }),
      [](double x) { return -std::sin(x); }, a, precision);
}

Bound tan(const Bound& operand, const Bound&, const Precision& precision) {
  const Bound a = settled(operand, precision.dtype);
  Bound result =
      approximate(real_function([](auto x, auto) { return std::tan(x); }), a, kZero, precision);
  const auto cosine = [](double x) { return std::cos(x); };
  if (crosses_zero(a, cosine, 1) || crosses_zero(a, cosine, -1)) {
    result.include(-kInfinity).include(kInfinity);
  }
  return result;
}

Bound lgamma(const Bound& a, const Bound&, const Precision& precision) {
  static constexpr auto kLgamma = [](long double x, long double = 0) {
    int sign = 0;
    return ::lgammal_r(x, &sign);
  };
  constexpr double kMinimumAt = 1.4616321449683623;
  Bound result = approximate(real_function(kLgamma), a, kZero, precision);
  if (!a.has_numbers()) return result;
  if (a.has(key_of(kMinimumAt))) {
    include_near(result, kLgamma(kMinimumAt), precision.dtype, precision.ulps);
  }
  const double low = a.lower();
  const double high = std::min(a.upper(), 0.0);
  if (low < 0 && a.low != a.high) {
    // It is convex between its poles, and log(pi / |sin(pi x)|) - lgamma(1 - x) gives its floor.
    const bool pole = std::ceil(low) <= high;
    const auto sine = [](double x) {
      return std::fabs(std::sin(std::numbers::pi_v<long double> * std::fmod(x, 1)));
    };
    const bool crest = pole || std::ceil(low - 0.5) <= high - 0.5;
    const long double floor =
        std::log(std::numbers::pi_v<long double> / (crest ? 1 : std::max(sine(low), sine(high)))) -
        std::max(kLgamma(1.0L - low), kLgamma(1.0L - high));
    include_near(result, floor, precision.dtype, precision.ulps);
    if (pole) result.include(kInfinity);
  }
  // Around its zeros on the negative axis, terms of up to 64 cancel, and the error is absolute.
  if (low < -2 && high > -24) {
    const double slack = 64 * precision.ulps * format_of(precision.dtype).roundoff;
    result.include(result.lower() - slack).include(result.upper() + slack);
  }
  return with_either_zero(result);
}

Bound add(const Bound& a, const Bound& b, const Precision& precision) {
  Bound result = sampled(a, b, [&](Bound& grown, double x, double y) {
    grown.include(rounded_sum(x, y, precision.dtype));
  });
  if (a.unrounded && is_zero(b)) result.include(a);
  if (b.unrounded && is_zero(a)) result.include(b);
  return result;
}

Bound sub(const Bound& a, const Bound& b, const Precision& precision) {
  return add(a, neg(b, b, precision), precision);
}

Bound mul(const Bound& a, const Bound& b, const Precision& precision) {
  return sampled(a, b, [&](Bound& result, double x, double y) {
    const double product = x * y;
    const double rounded = round_to(product, precision.dtype);
    result.include(rounded);
    if (!std::isfinite(x) || !std::isfinite(y) || x == 0 || y == 0) return;
    if (precision.dtype != DType::F64) {
      result.include(product);
      result.unrounded |= rounded != product;
      return;
    }
    // No end holds an unrounded f64 product, so the next number beyond it stands in. Far enough
    // down, the residue underflows and tells nothing.
    const double residue = std::fma(x, y, -product);
    const bool tiny = std::fabs(product) < 0x1p-960;
    if (residue < 0 || tiny) result.include_key(key_of(product) - 1);
    if (residue > 0 || tiny) result.include_key(key_of(product) + 1);
  });
}

Bound div(const Bound& a, const Bound& b, const Precision& precision) {
  const DType dtype = precision.dtype;
  const bool by_reciprocal = dtype != DType::F64 && !precision.rounds_divisions;
  const int ulps = (by_reciprocal ? 2 : 0) + precision.extra_ulps;
  Bound result = sampled(a, settled(b, dtype), [&](Bound& grown, double x, double y) {
    include_near(grown, x / y, dtype, ulps);
  });
  // Dividing by a power of two is multiplying by one, and may fuse as that does.
  int exponent = 0;
  if (b.low == b.high && std::fabs(std::frexp(b.lower(), &exponent)) == 0.5 &&
      std::isfinite(1 / b.lower())) {
    result.include(mul(a, Bound::real(1 / b.lower()), precision));
  }
  return result;
}

Bound fmod(const Bound& dividend, const Bound& divisor, const Precision& precision) {
  const Bound a = settled(dividend, precision.dtype);
  const Bound b = settled(divisor, precision.dtype);
  const std::int64_t reach = abs(b, b, precision).high;
  const Bound range = {a.low < 0 ? std::max(a.low, ~reach) : 0,
                       a.high >= 0 ? std::min(a.high, reach) : -1};
  return modulo(a, b, range, [](double x, double y) { return std::fmod(x, y); })
      .include(by_quotient(a, b, std::trunc, precision));
}

Bound remainder(const Bound& a, const Bound& b, const Precision& precision) {
  const Bound range = Bound{b.low, b.high}.include(0.0);
  Bound result = modulo(a, b, range, [&](double x, double y) {
    const double rest = std::fmod(x, y);
    return rest != 0 && (rest < 0) != (y < 0) ? rounded_sum(rest, y, precision.dtype) : rest;
  });
  return with_either_zero(result.include(by_quotient(a, b, std::floor, precision)));
}

Bound pow(const Bound& base, const Bound& exponent, const Precision& precision) {
  // glibc's powl errs at an exponent of -2^63. From there on every f64 result is 0, 1 or inf.
  constexpr RealFunction kPow = real_function([](auto x, auto y) {
    return std::fabs(y) < 0x1p63 ? std::pow(x, y)
                                 : std::pow(static_cast<double>(x), static_cast<double>(y));
  });
  const Bound a = settled(base, precision.dtype);
  const Bound b = settled(exponent, precision.dtype);
  Bound result = approximate(kPow, a, b, precision);
  if (a.has_numbers() && a.low < 0 && b.low < b.high) {
    // A negative base has powers of both signs at whole exponents, and none between them.
    result.nan |= a.lower() < 0;
    if (std::ceil(b.lower()) <= b.upper()) {
      const Bound magnitudes = approximate(kPow, abs(a, a, precision), b, precision);
      result.include(magnitudes).include(neg(magnitudes, magnitudes, precision));
    }
  }
  // Small whole powers may be products, which can fuse.
  if (b.low == b.high && b.lower() == 1) result.include(base);
  if (b.low == b.high && b.lower() == 2 && a.is_point()) result.include(mul(a, a, precision));
  return result;
}

Bound nextafter(const Bound& a, const Bound& b, const Precision& precision) {
  const DType dtype = precision.dtype;
  return sampled(settled(a, dtype), settled(b, dtype), [&](Bound& result, double x, double y) {
    const double next = dtype == DType::F64
                            ? std::nextafter(x, y)
                            : std::nextafter(static_cast<float>(x), static_cast<float>(y));
    result.include(next);
    // Where there are no subnormals, what follows zero is the least normal number.
    const double normal = format_of(dtype).normal;
    if (!precision.keeps_subnormals && x != y && std::fabs(x) < normal) {
      result.include(y > x ? normal : -normal);
    }
  });
}

Bound maximum(const Bound& a, const Bound& b, const Precision&) {
  if (!a.has_numbers() || !b.has_numbers()) return Bound::real(kNan);
  Bound result = Bound(a).include(b);
  result.low = std::max(a.low, b.low);
  return a.has_zero() && b.has_zero() ? with_either_zero(result) : result;
}

Bound minimum(const Bound& a, const Bound& b, const Precision& precision) {
  const Bound negated = maximum(neg(a, a, precision), neg(b, b, precision), precision);
  return neg(negated, negated, precision);
}

Bound eq(const Bound& left, const Bound& right, const Precision& precision) {
  const Bound a = settled(left, precision.dtype);
  const Bound b = settled(right, precision.dtype);
  Bound result = test([](double x, double y) { return x == y; }, a, b, precision.dtype);
  if (std::max(a.low, b.low) <= std::min(a.high, b.high)) result.include_key(1);
  return result;
}

Bound ne(const Bound& a, const Bound& b, const Precision& precision) {
  const Bound equal = eq(a, b, precision);
  return {1 - equal.high, 1 - equal.low};
}

}  // namespace fissure::oracles::real
