// The inverse functions follow Kahan, "Branch Cuts for Complex Elementary Functions" (1987): each
// takes the side of its cut from the sign of a zero, and none cancels. Infinite parts give what
// C's Annex G says, except that a result with a NaN in one part may have anything in the other.
#include "compiler/passes/complex.h"

#include <numbers>

#include "compiler/check.h"

namespace fissure {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A step of a real dtype, or of bool, that formulas can be written with.
struct Real {
  GraphBuilder* builder;
  int step;

  /// A number of the same dtype and shape.
  [[nodiscard]] Real like(double number) const {
    const Step self = (*builder)[step];
    const Bits bits = to_bits(number, self.dtype);
    return {builder, builder->uniform(static_cast<std::int64_t>(bits), self.dtype, self.shape)};
  }
  Real operator()(Op op) const { return {builder, builder->compute(op, {step})}; }
  Real operator()(Op op, Real other) const {
    return {builder, builder->compute(op, {step, other.step})};
  }
  Real operator()(Op op, double number) const { return (*this)(op, like(number)); }

  Real operator+(auto other) const { return (*this)(Op::Add, other); }
  Real operator-(auto other) const { return (*this)(Op::Sub, other); }
  Real operator*(auto other) const { return (*this)(Op::Mul, other); }
  Real operator/(auto other) const { return (*this)(Op::Div, other); }
  Real operator|(Real other) const { return (*this)(Op::BitwiseOr, other); }
  Real operator&(Real other) const { return (*this)(Op::BitwiseAnd, other); }
  Real operator-() const { return (*this)(Op::Neg); }
  [[nodiscard]] Real is_zero() const { return (*this)(Op::Eq, 0.0); }
};

struct Complex {
  Real re;
  Real im;
};

Real where(Real condition, Real a, Real b) {
  return {a.builder, a.builder->compute(Op::Where, {condition.step, a.step, b.step})};
}

Complex where(Real condition, Complex a, Complex b) {
  return {where(condition, a.re, b.re), where(condition, a.im, b.im)};
}

/// For a magnitude that is not negative.
Real with_sign(Real magnitude, Real of) { return where(of(Op::Signbit), -magnitude, magnitude); }

Real is_inf(Complex z) { return z.re(Op::IsInf) | z.im(Op::IsInf); }
Real is_finite(Complex z) { return z.re(Op::IsFinite) & z.im(Op::IsFinite); }
Real is_zero(Complex z) { return z.re.is_zero() & z.im.is_zero(); }

/// i times the conjugate, which takes a circular function to its hyperbolic twin and back.
Complex swapped(Complex z) { return {z.im, z.re}; }

Complex one(Complex z) { return {z.re.like(1), z.re.like(0)}; }

Real abs(Complex z) {
  const Real larger = z.re(Op::Abs)(Op::Maximum, z.im(Op::Abs));
  const Real ratio = z.re(Op::Abs)(Op::Minimum, z.im(Op::Abs)) / larger;
  const Real length = where(larger.is_zero(), larger, larger * (ratio * ratio + 1.0)(Op::Sqrt));
  return where(is_inf(z), z.re.like(kInfinity), length);
}

Complex mul(Complex a, Complex b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }

/// Smith's method, in which no square overflows.
Complex div(Complex a, Complex b) {
  const Real wide = b.re(Op::Abs)(Op::Ge, b.im(Op::Abs));
  const Complex n = where(wide, a, {a.im, -a.re});
  const Complex d = where(wide, b, {b.im, -b.re});
  const Real ratio = d.im / d.re;
  const Real scale = d.re + d.im * ratio;
  const Complex quotient = {(n.re + n.im * ratio) / scale, (n.im - n.re * ratio) / scale};
  const Real zero = a.re.like(0);
  return where(is_zero(b), {a.re / zero, a.im / zero},
               where(is_inf(b) & is_finite(a), {zero, zero}, quotient));
}

Complex exp(Complex z) {
  const Real length = z.re(Op::Exp);
  const Real vanishes = z.re(Op::IsNegInf) & z.im(Op::IsFinite)(Op::BitwiseNot);
  const Real angle = where(vanishes, z.im.like(1), z.im);
  return {length * angle(Op::Cos), where(angle.is_zero(), angle, length * angle(Op::Sin))};
}

Complex log(Complex z) { return {abs(z)(Op::Log), z.im(Op::Atan2, z.re)}; }

Complex log(Complex z, double log_of_base) {
  const Complex natural = log(z);
  return {natural.re / log_of_base, natural.im / log_of_base};
}

Complex sqrt(Complex z) {
  const Real larger = (z.re(Op::Abs) * 0.5 + abs(z) * 0.5)(Op::Sqrt);
  const Real smaller = where(larger.is_zero(), larger, z.im(Op::Abs) / (larger * 2.0));
  const Complex root = where(z.re(Op::Lt, 0.0), Complex{smaller, larger}, {larger, smaller});
  return where(z.im(Op::IsInf), {z.re.like(kInfinity), z.im}, {root.re, with_sign(root.im, z.im)});
}

/// A product in which a zero wins over an infinity.
Real scaled(Real large, Real small) { return where(small.is_zero(), small, large * small); }

Complex sinh(Complex z) {
  return {z.re(Op::Sinh) * z.im(Op::Cos), scaled(z.re(Op::Cosh), z.im(Op::Sin))};
}

Complex cosh(Complex z) {
  return {z.re(Op::Cosh) * z.im(Op::Cos), scaled(z.re(Op::Sinh), z.im(Op::Sin))};
}

Complex tanh(Complex z) {
  // From here on, the result is within a roundoff of 1 or -1 even in f64.
  constexpr double kSaturated = 20;
  const Real t = z.im(Op::Tan);
  const Real s = z.re(Op::Sinh);
  const Real b = t * t + 1.0;
  const Real scale = b * s * s + 1.0;
  const Complex limit = {with_sign(t.like(1), z.re), where(z.re(Op::IsInf), t.like(0), t * 0.0)};
  return where(z.re(Op::Abs)(Op::Gt, kSaturated), limit,
               {b * (s * s + 1.0)(Op::Sqrt)*s / scale, t / scale});
}

Complex asin(Complex z) {
  const Complex a = sqrt({-z.re + 1.0, -z.im});
  const Complex b = sqrt({z.re + 1.0, z.im});
  const Complex finite = {z.re(Op::Atan2, a.re * b.re - a.im * b.im),
                          (a.re * b.im - a.im * b.re)(Op::Asinh)};
  return where(is_inf(z), {z.re(Op::Atan2, z.im(Op::Abs)), with_sign(z.re.like(kInfinity), z.im)},
               finite);
}

Complex acos(Complex z) {
  const Complex a = sqrt({-z.re + 1.0, -z.im});
  const Complex b = sqrt({z.re + 1.0, z.im});
  const Complex finite = {a.re(Op::Atan2, b.re) * 2.0, (b.re * a.im - b.im * a.re)(Op::Asinh)};
  return where(is_inf(z), {z.im(Op::Abs)(Op::Atan2, z.re), -with_sign(z.re.like(kInfinity), z.im)},
               finite);
}

Complex acosh(Complex z) {
  const Complex angle = acos(z);
  return {angle.im(Op::Abs), with_sign(angle.re, z.im)};
}

Complex atanh(Complex z) {
  const Real x = z.re(Op::Abs);
  const Real gap = -x + 1.0;
  const Real re = (x / (gap * gap + z.im * z.im) * 4.0)(Op::Log1p) * 0.25;
  const Real im = (z.im * 2.0)(Op::Atan2, gap * (x + 1.0) - z.im * z.im) * 0.5;
  const Real right_angle =
      where(z.im(Op::IsNan), z.im, with_sign(x.like(std::numbers::pi / 2), z.im));
  const Complex result = where(is_inf(z), Complex{x.like(0), right_angle}, {re, im});
  return {with_sign(result.re, z.re), result.im};
}

Complex sigmoid(Complex z) {
  const Complex power = exp({-z.re, -z.im});
  return div(one(z), {power.re + 1.0, power.im});
}

Complex real_result(Real value) { return {value, {nullptr, -1}}; }

struct Formula {
  Op op;
  Complex (*apply)(Complex a, Complex b);
};

// clang-format off
#define OF(...) []([[maybe_unused]] Complex a, [[maybe_unused]] Complex b) -> Complex { return __VA_ARGS__; }
constexpr Formula kFormulas[] = {
    {Op::Abs,        OF(real_result(abs(a)))},
    {Op::Neg,        OF({-a.re, -a.im})},
    {Op::Acos,       OF(acos(a))},
    {Op::Acosh,      OF(acosh(a))},
    {Op::Asin,       OF(asin(a))},
    {Op::Asinh,      OF(swapped(asin(swapped(a))))},
    {Op::Atan,       OF(swapped(atanh(swapped(a))))},
    {Op::Atanh,      OF(atanh(a))},
    {Op::Cos,        OF(cosh({-a.im, a.re}))},
    {Op::Cosh,       OF(cosh(a))},
    {Op::Exp,        OF(exp(a))},
    {Op::Log,        OF(log(a))},
    {Op::Log10,      OF(log(a, std::numbers::ln10))},
    {Op::Log2,       OF(log(a, std::numbers::ln2))},
    {Op::Reciprocal, OF(div(one(a), a))},
    {Op::Rsqrt,      OF(div(one(a), sqrt(a)))},
    {Op::Sigmoid,    OF(sigmoid(a))},
    {Op::Sin,        OF(swapped(sinh(swapped(a))))},
    {Op::Sinh,       OF(sinh(a))},
    {Op::Sqrt,       OF(sqrt(a))},
    {Op::Tan,        OF(swapped(tanh(swapped(a))))},
    {Op::Tanh,       OF(tanh(a))},
    {Op::IsFinite,   OF(real_result(is_finite(a)))},
    {Op::IsInf,      OF(real_result(is_inf(a)))},
    {Op::IsNan,      OF(real_result(a.re(Op::IsNan) | a.im(Op::IsNan)))},
    {Op::Add,        OF({a.re + b.re, a.im + b.im})},
    {Op::Sub,        OF({a.re - b.re, a.im - b.im})},
    {Op::Mul,        OF(mul(a, b))},
    {Op::Div,        OF(div(a, b))},
    {Op::Pow,        OF(where(is_zero(b), one(a), exp(mul(b, log(a)))))},
    {Op::Eq,         OF(real_result(a.re(Op::Eq, b.re) & a.im(Op::Eq, b.im)))},
    {Op::Ne,         OF(real_result(a.re(Op::Ne, b.re) | a.im(Op::Ne, b.im)))},
};
#undef OF
// clang-format on

}  // namespace

Parts lower_complex(GraphBuilder& builder, Op op, std::span<const Parts> operands) {
  const auto* formula = std::ranges::find(kFormulas, op, &Formula::op);
  ensure(formula != std::end(kFormulas), "lower: a complex op has no formula");
  const auto value = [&](Parts parts) {
    return Complex{{&builder, parts[0]}, {&builder, parts[1]}};
  };
  const Complex result = formula->apply(value(operands.front()), value(operands.back()));
  return {result.re.step, result.im.step};
}

}  // namespace fissure
