// Sums and products are real arithmetic on the parts. A function is held against the C++ library's
// in long double, and so knows nothing of the compiler's formulas.
#include "oracles/complex_rules.h"

#include <complex>
#include <numbers>
#include <vector>

#include "compiler/check.h"
#include "oracles/pointwise.h"

namespace fissure::oracles {
namespace {

using Wide = std::complex<long double>;

/// A function may be taken of operands whose parts are off by so many roundoffs each, and then be
/// off by so many of its modulus.
constexpr int kOperandRoundoffs = 8;
constexpr int kResultRoundoffs = 32;

/// An analytic function is nearly linear over a box in which it changes by less than this.
constexpr long double kNearlyLinear = 0x1p-8;

struct Function {
  Op op;
  Wide (*value)(Wide a, Wide b);
};

// clang-format off
#define OF(expression) []([[maybe_unused]] Wide a, [[maybe_unused]] Wide b) -> Wide { return (expression); }
constexpr Function kFunctions[] = {
    {Op::Abs, OF(std::abs(a))},       {Op::Div, OF(a / b)},
    {Op::Reciprocal, OF(1.0L / a)},   {Op::Pow, OF(std::exp(b * std::log(a)))},
    {Op::Sqrt, OF(std::sqrt(a))},     {Op::Rsqrt, OF(1.0L / std::sqrt(a))},
    {Op::Exp, OF(std::exp(a))},       {Op::Sigmoid, OF(1.0L / (1.0L + std::exp(-a)))},
    {Op::Log, OF(std::log(a))},       {Op::Log10, OF(std::log10(a))},
    {Op::Log2, OF(std::log(a) / std::numbers::ln2_v<long double>)},
    {Op::Sin, OF(std::sin(a))},       {Op::Sinh, OF(std::sinh(a))},
    {Op::Cos, OF(std::cos(a))},       {Op::Cosh, OF(std::cosh(a))},
    {Op::Tan, OF(std::tan(a))},       {Op::Tanh, OF(std::tanh(a))},
    {Op::Asin, OF(std::asin(a))},     {Op::Asinh, OF(std::asinh(a))},
    {Op::Acos, OF(std::acos(a))},     {Op::Acosh, OF(std::acosh(a))},
    {Op::Atan, OF(std::atan(a))},     {Op::Atanh, OF(std::atanh(a))},
};
#undef OF
// clang-format on

/// The corners of the box that an operand may lie in, and where an axis, which may
/// be a branch cut, crosses it. None if the box is too wide, or too near the dtype's limits.
std::vector<Wide> samples_of(const ComplexBound& z, const Format& format) {
  const long double slack = kOperandRoundoffs * format.roundoff;
  std::array<std::vector<long double>, 2> parts;
  long double largest = 0;
  long double widest = 0;
  for (int i = 0; i < 2; ++i) {
    if (z[i].nan || !z[i].has_numbers()) return {};
    const long double low = z[i].lower() * (z[i].lower() < 0 ? 1 + slack : 1 - slack);
    const long double high = z[i].upper() * (z[i].upper() < 0 ? 1 - slack : 1 + slack);
    parts[i] = {low, high};
    if (z[i].low < 0 && z[i].high >= 0) parts[i].insert(parts[i].end(), {-0.0L, 0.0L});
    largest = std::max({largest, -low, high});
    widest = std::max(widest, high - low);
  }
  const bool in_range =
      largest < format.largest / 8 && (largest == 0 || largest > format.normal / format.roundoff);
  if (!in_range || widest > kNearlyLinear * largest) return {};
  std::vector<Wide> samples;
  for (const long double re : parts[0]) {
    for (const long double im : parts[1]) samples.emplace_back(re, im);
  }
  return samples;
}

long double modulus_or_more(Wide z) { return std::fabs(z.real()) + std::fabs(z.imag()); }

/// Whether the function has a period, which its operand's box must be small against.
bool is_periodic(Op op) {
  constexpr Op kOps[] = {Op::Exp, Op::Sigmoid, Op::Sin, Op::Sinh,
                         Op::Cos, Op::Cosh,    Op::Tan, Op::Tanh};
  return std::ranges::count(kOps, op) > 0;
}

ComplexBound approximate(const Function& function, const ComplexBound& a, const ComplexBound& b,
                         DType part, const Contract& contract) {
  const Format& format = format_of(part);
  const ComplexBound unknown = {anything(part), anything(part)};
  const bool is_binary = function.op == Op::Div || function.op == Op::Pow;
  const std::vector<Wide> xs = samples_of(a, format);
  const std::vector<Wide> ys = is_binary ? samples_of(b, format) : std::vector<Wide>(1);
  if (xs.empty() || ys.empty()) return unknown;

  const Wide first = function.value(xs[0], ys[0]);
  long double spread = 0;
  for (const Wide x : xs) {
    if (is_periodic(function.op) && modulus_or_more(x - xs[0]) > kNearlyLinear) return unknown;
    for (const Wide y : ys) {
      const long double distance = modulus_or_more(function.value(x, y) - first);
      if (!std::isfinite(distance)) return unknown;
      if (function.op == Op::Pow &&
          !(modulus_or_more(y * std::log(x) - ys[0] * std::log(xs[0])) < kNearlyLinear)) {
        return unknown;
      }
      spread = std::max(spread, distance);
    }
  }
  const long double modulus = modulus_or_more(first);
  if (modulus > format.largest / 8 || spread > kNearlyLinear * std::max(modulus, 1.0L))
    return unknown;
  const long double radius =
      2 * spread + 8 * format.normal + contract.absolute_error +
      (kResultRoundoffs + 2 * contract.extra_ulps) * format.roundoff * modulus;
  const auto around = [&](long double x) {
    return settled(
        Bound::real(static_cast<double>(x - radius)).include(static_cast<double>(x + radius)),
        part);
  };
  return {around(first.real()), around(first.imag())};
}

}  // namespace

ComplexBound complex_rule(Op op, const ComplexBound& a, const ComplexBound& b, DType part,
                          const Contract& contract) {
  const auto real = [&](Op step, const Bound& x, const Bound& y) {
    return PointwiseRule(step, part, contract)(x, y);
  };
  if (op == Op::Neg || op == Op::Add || op == Op::Sub)
    return {real(op, a[0], b[0]), real(op, a[1], b[1])};
  if (op == Op::Mul) {
    return {real(Op::Sub, real(op, a[0], b[0]), real(op, a[1], b[1])),
            real(Op::Add, real(op, a[0], b[1]), real(op, a[1], b[0]))};
  }
  const bool of_both = op == Op::Eq || op == Op::IsFinite;
  if (of_both || op == Op::Ne || op == Op::IsInf || op == Op::IsNan) {
    const PointwiseRule join(of_both ? Op::Minimum : Op::Maximum, DType::Bool, contract);
    return {join(real(op, a[0], b[0]), real(op, a[1], b[1]))};
  }
  const auto* function = std::ranges::find(kFunctions, op, &Function::op);
  ensure(function != std::end(kFunctions), "oracles: a complex op has no rule");
  return approximate(*function, a, b, part, contract);
}

}  // namespace fissure::oracles
