// How floating-point ops carry bounds.
//
// Nearly every rule evaluates its function at a few samples of each operand: the ends, and the
// landmarks between them (the zeros, 1, -1, 2, the largest finite numbers), and NaN. The functions
// are monotone between landmarks, so the samples' results span all others, special values included.
//
// An op that a compiler may find to be an identity (a product with 1, a maximum with itself) hands
// unrounded ends on. A math function takes them too, since its first step may be a sum, as x - 1 is
// in acosh. Any other op settles its operands first.
#pragma once

#include "oracles/bound.h"

namespace fissure::oracles {

/// How one op computes.
struct Precision {
  DType dtype = DType::F32;  // Of the operands.
  int ulps = 0;              // How many steps from the correctly rounded result it may land.
  int extra_ulps = 0;        // The contract's, for the ops inside it. `ulps` includes them.
  bool keeps_subnormals = true;
  bool rounds_divisions = true;
  bool exact_remainders = true;
};

/// A unary rule ignores `b`.
using RealRule = Bound (*)(const Bound& a, const Bound& b, const Precision& precision);

/// A function in the two types that serve as the reference for f32 and for f64.
struct RealFunction {
  double (*narrow)(double, double);
  long double (*wide)(long double, long double);
};

/// Without the contract's extra.
inline constexpr int kExpUlps = 3;

namespace real {

/// For a function whose results need no rounding.
Bound exact(double (*function)(double), const Bound& a, DType dtype);
Bound test(bool (*predicate)(double, double), const Bound& a, const Bound& b, DType dtype);
Bound approximate(RealFunction function, const Bound& a, const Bound& b,
                  const Precision& precision);

// clang-format off
Bound abs      (const Bound& a, const Bound& b, const Precision& precision);
Bound neg      (const Bound& a, const Bound& b, const Precision& precision);
Bound relu     (const Bound& a, const Bound& b, const Precision& precision);
Bound sign     (const Bound& a, const Bound& b, const Precision& precision);
Bound frac     (const Bound& a, const Bound& b, const Precision& precision);
Bound signbit  (const Bound& a, const Bound& b, const Precision& precision);
Bound sqrt     (const Bound& a, const Bound& b, const Precision& precision);
Bound invert   (const Bound& a, const Bound& b, const Precision& precision);
Bound exp      (const Bound& a, const Bound& b, const Precision& precision);
Bound sigmoid  (const Bound& a, const Bound& b, const Precision& precision);
Bound silu     (const Bound& a, const Bound& b, const Precision& precision);
Bound sin      (const Bound& a, const Bound& b, const Precision& precision);
Bound cos      (const Bound& a, const Bound& b, const Precision& precision);
Bound tan      (const Bound& a, const Bound& b, const Precision& precision);
Bound lgamma   (const Bound& a, const Bound& b, const Precision& precision);
Bound add      (const Bound& a, const Bound& b, const Precision& precision);
Bound sub      (const Bound& a, const Bound& b, const Precision& precision);
Bound mul      (const Bound& a, const Bound& b, const Precision& precision);
Bound div      (const Bound& a, const Bound& b, const Precision& precision);
Bound fmod     (const Bound& a, const Bound& b, const Precision& precision);
Bound remainder(const Bound& a, const Bound& b, const Precision& precision);
Bound pow      (const Bound& a, const Bound& b, const Precision& precision);
Bound nextafter(const Bound& a, const Bound& b, const Precision& precision);
Bound minimum  (const Bound& a, const Bound& b, const Precision& precision);
Bound maximum  (const Bound& a, const Bound& b, const Precision& precision);
Bound eq       (const Bound& a, const Bound& b, const Precision& precision);
Bound ne       (const Bound& a, const Bound& b, const Precision& precision);
// clang-format on

}  // namespace real

/// From a generic lambda of two arguments.
template <typename F>
constexpr RealFunction real_function(F /*function*/) {
  return {[](double x, double y) -> double { return F()(x, y); },
          [](long double x, long double y) -> long double { return F()(x, y); }};
}

}  // namespace fissure::oracles
