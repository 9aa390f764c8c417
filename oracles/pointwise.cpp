#include "oracles/pointwise.h"

#include <numeric>

#include "compiler/check.h"
#include "compiler/graph/host_math.h"
#include "oracles/real_rules.h"
#include "oracles/regrouping.h"

namespace fissure::oracles {
namespace {

/// Wide enough to show that a result wraps.
using Int = __int128;

struct IntegerRule {
  Int (*function)(Int a, Int b, int bits) = nullptr;
  /// Whether the results at the ends and at -1, 0 and 1 span all others, if none of them wraps.
  bool monotone = false;
  /// Where C++ leaves the result undefined.
  bool (*is_edge)(Int a, Int b, int bits) = nullptr;
};

struct Budget {
  int f32 = 0;
  int f64 = 0;
  bool is_math_function = f32 > 0;
};

/// Of a math function whose rule is made of Exp's, and so has its budget.
constexpr Budget kThroughExp = {.is_math_function = true};

template <typename F>
constexpr RealRule exact(F /*function*/) {
  return [](const Bound& a, const Bound&, const Precision& precision) {
    return real::exact([](double x) -> double { return F()(x); }, a, precision.dtype);
  };
}

template <typename F>
constexpr RealRule test(F /*predicate*/) {
  return [](const Bound& a, const Bound& b, const Precision& precision) {
    return real::test([](double x, double y) { return F()(x, y); }, a, b, precision.dtype);
  };
}

template <typename F>
constexpr RealRule within(F /*function*/) {
  return [](const Bound& a, const Bound& b, const Precision& precision) {
    return real::approximate(real_function(F()), a, b, precision);
  };
}

/// Libraries differ on the sign of erfcinv(1).
Bound erfcinv(const Bound& a, const Bound& b, const Precision& precision) {
  return with_either_zero(within([](auto x, auto) { return host::erfcinv(x); })(a, b, precision));
}

Int power(Int base, Int exponent, int /*bits*/) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  std::uint64_t result = 1;
  for (int bit = 63; bit >= 0; --bit) {
    result *= result * (((exponent >> bit) & 1) != 0 ? static_cast<std::uint64_t>(base) : 1);
  }
  return result;
}

Int magnitude(Int a) { return a < 0 ? -a : a; }
Int gcd(Int a, Int b, int) {
  return std::gcd<std::uint64_t, std::uint64_t>(magnitude(a), magnitude(b));
}
Int unsigned_of(Int a, int bits) { return a & ((Int{1} << bits) - 1); }
bool bad_divisor(Int a, Int b, int bits) {
  return b == 0 || (b == -1 && a == -(Int{1} << (bits - 1)));
}
bool bad_shift(Int, Int b, int bits) { return b < 0 || b >= bits; }
bool bad_exponent(Int, Int b, int) { return b < 0; }

std::int64_t wrap(Int x, DType dtype) {
  if (dtype == DType::Bool) return static_cast<std::int64_t>(x & 1);
  const Int least = anything(dtype).low;
  return static_cast<std::int64_t>(unsigned_of(x - least, 8 * size_of(dtype)) + least);
}

}  // namespace

struct PointwiseRule::Row {
  Op op;
  const char* aten;
  RealRule real;
  Budget budget;
  IntegerRule integer;
};

namespace {

// A budget is CUDA's documented error and one ulp more, for a last product that fuses with a sum
// and for the reference's own error. Exp has its own in real_rules.h.
// clang-format off
#define FN(expression) []([[maybe_unused]] auto a, [[maybe_unused]] auto b) { return (expression); }
#define INT(expression) []([[maybe_unused]] Int a, [[maybe_unused]] Int b, [[maybe_unused]] int bits) -> Int { return (expression); }
constexpr PointwiseRule::Row kRows[] = {
  {Op::Abs,        "abs",        real::abs,  {}, {INT(magnitude(a)), true}},
  {Op::Neg,        "neg",        real::neg,  {}, {INT(-a), true}},
  {Op::Relu,       "relu",       real::relu, {}, {INT(a < 0 ? 0 : a), true}},
  {Op::Sign,       "sign",       real::sign, {}, {INT((a > 0) - (a < 0)), true}},
  {Op::Ceil,       "ceil",       exact([](double a) { return std::ceil(a); })},
  {Op::Floor,      "floor",      exact([](double a) { return std::floor(a); })},
  {Op::Frac,       "frac",       real::frac},
  {Op::Round,      "round",      exact([](double a) { return std::nearbyint(a); })},
  {Op::Trunc,      "trunc",      exact([](double a) { return std::trunc(a); })},
  {Op::Acos,       "acos",       within(FN(std::acos(a))),     {3, 3}},
  {Op::Acosh,      "acosh",      within(FN(std::acosh(a))),    {5, 4}},
  {Op::Asin,       "asin",       within(FN(std::asin(a))),     {3, 3}},
  {Op::Asinh,      "asinh",      within(FN(std::asinh(a))),    {4, 4}},
  {Op::Atan,       "atan",       within(FN(std::atan(a))),     {3, 3}},
  {Op::Atanh,      "atanh",      within(FN(std::atanh(a))),    {4, 3}},
  {Op::Cos,        "cos",        real::cos,                    {3, 3}},
  {Op::Cosh,       "cosh",       within(FN(std::cosh(a))),     {3, 2}},
  {Op::Erf,        "erf",        within(FN(std::erf(a))),      {3, 3}},
  {Op::Erfc,       "erfc",       within(FN(std::erfc(a))),     {5, 6}},
  {Op::Erfcinv,    nullptr,      erfcinv,                      {5, 7}},
  {Op::Erfinv,     "erfinv",     within(FN(host::erfinv(a))),  {3, 6}},
  {Op::Exp,        "exp",        real::exp,                    kThroughExp},
  {Op::Exp2,       "exp2",       within(FN(std::exp2(a))),     {3, 2}},
  {Op::Expm1,      "expm1",      within(FN(std::expm1(a))),    {2, 2}},
  {Op::Lgamma,     "lgamma",     real::lgamma,                 {7, 5}},
  {Op::Log,        "log",        within(FN(std::log(a))),      {2, 2}},
  {Op::Log10,      "log10",      within(FN(std::log10(a))),    {3, 2}},
  {Op::Log1p,      "log1p",      within(FN(std::log1p(a))),    {2, 2}},
  {Op::Log2,       "log2",       within(FN(std::log2(a))),     {2, 2}},
  {Op::Reciprocal, "reciprocal", real::invert},
  {Op::Rsqrt,      "rsqrt",      within(FN(1 / std::sqrt(a))), {3, 2}},
  {Op::Sigmoid,    "sigmoid",    real::sigmoid,                kThroughExp},
  {Op::Silu,       "silu",       real::silu,                   kThroughExp},
  {Op::Sin,        "sin",        real::sin,                    {3, 3}},
  {Op::Sinh,       "sinh",       within(FN(std::sinh(a))),     {4, 3}},
  {Op::Sqrt,       "sqrt",       real::sqrt},
  {Op::Tan,        "tan",        real::tan,                    {5, 3}},
  {Op::Tanh,       "tanh",       within(FN(std::tanh(a))),     {3, 2}},
  {Op::BitwiseNot, "bitwise_not", nullptr, {}, {INT(~a), true}},
  {Op::Signbit,    "signbit",    real::signbit},
  {Op::IsFinite,   "isfinite",   test(FN(std::isfinite(a)))},
  {Op::IsInf,      "isinf",      test(FN(std::isinf(a)))},
  {Op::IsNan,      "isnan",      test(FN(std::isnan(a)))},
  {Op::IsNegInf,   "isneginf",   test(FN(a == -kInfinity))},
  {Op::IsPosInf,   "isposinf",   test(FN(a == kInfinity))},
  {Op::Add,        "add.Tensor",       real::add,       {}, {INT(a + b), true}},
  {Op::Sub,        "sub.Tensor",       real::sub,       {}, {INT(a - b), true}},
  {Op::Mul,        "mul.Tensor",       real::mul,       {}, {INT(a * b), true}},
  {Op::Div,        "div.Tensor",       real::div,       {}, {INT(b == 0 ? 0 : a / b), true, bad_divisor}},
  {Op::Fmod,       "fmod.Tensor",      real::fmod,      {}, {INT(b == 0 ? a : a % b), false, bad_divisor}},
  {Op::Remainder,  "remainder.Tensor", real::remainder, {}, {INT(b == 0 ? a : (a % b + b) % b), false, bad_divisor}},
  {Op::Pow,        "pow.Tensor_Tensor", real::pow,  {5, 3}, {power, false, bad_exponent}},
  {Op::Atan2,      "atan2",      within(FN(std::atan2(a, b))), {4, 3}},
  {Op::Nextafter,  "nextafter",  real::nextafter},
  {Op::Minimum,    "minimum",    real::minimum,    {}, {INT(a < b ? a : b), true}},
  {Op::Maximum,    "maximum",    real::maximum,    {}, {INT(a < b ? b : a), true}},
  {Op::Gcd,        "gcd",        nullptr,          {}, {gcd}},
  {Op::Eq,         "eq.Tensor",  real::eq,         {}, {INT(a == b), true}},
  {Op::Ne,         "ne.Tensor",  real::ne,         {}, {INT(a != b), true}},
  {Op::Lt,         "lt.Tensor",  test(FN(a < b)),  {}, {INT(a < b), true}},
  {Op::Le,         "le.Tensor",  test(FN(a <= b)), {}, {INT(a <= b), true}},
  {Op::Gt,         "gt.Tensor",  test(FN(a > b)),  {}, {INT(a > b), true}},
  {Op::Ge,         "ge.Tensor",  test(FN(a >= b)), {}, {INT(a >= b), true}},
  {Op::BitwiseAnd, "bitwise_and.Tensor", nullptr, {}, {INT(a & b)}},
  {Op::BitwiseOr,  "bitwise_or.Tensor",  nullptr, {}, {INT(a | b)}},
  {Op::BitwiseXor, "bitwise_xor.Tensor", nullptr, {}, {INT(a ^ b)}},
  {Op::ShiftLeft,  "bitwise_left_shift.Tensor",  nullptr, {}, {INT(bad_shift(a, b, bits) ? 0 : a * (Int{1} << b)), false, bad_shift}},
  {Op::ShiftRight, "bitwise_right_shift.Tensor", nullptr, {}, {INT(a >> (bad_shift(a, b, bits) ? bits : b)), false, bad_shift}},
  {Op::LogicalShiftRight, nullptr,               nullptr, {}, {INT(bad_shift(a, b, bits) ? 0 : unsigned_of(a, bits) >> b), false, bad_shift}},
};
#undef FN
#undef INT
// clang-format on

const PointwiseRule::Row& row_of(Op op) {
  const std::size_t position = static_cast<int>(op) - static_cast<int>(kRows[0].op);
  ensure(position < std::size(kRows) && kRows[position].op == op,
         "oracles: a pointwise op has no row, or its row is out of order");
  return kRows[position];
}

/// Up to so many pairs of integer operands are simply all tried.
constexpr Int kEnumerated = 64;

/// All of a narrow bound. Of a wide one: its ends, -1, 0, 1, and the ends of the other operand,
/// where an equality may hold.
template <typename Visit>
void for_each_sample(const Bound& x, const Bound& other, bool all, Visit visit) {
  if (all) {
    for (Int value = x.low; value <= x.high; ++value) visit(value);
    return;
  }
  for (const Int value :
       std::initializer_list<Int>{x.low, x.high, -1, 0, 1, other.low, other.high}) {
    if (x.has(value)) visit(value);
  }
}

Bound to_integer(const Bound& x, DType to, const Contract& contract) {
  const Bound range = anything(to);
  Bound result;
  bool at_edge = x.nan;
  if (x.nan) result.include_key(0);
  if (x.has_numbers()) {
    for (const double end : {x.lower(), x.upper()}) {
      const long double whole = std::trunc(end);
      const auto clamped = std::clamp<long double>(whole, range.low, range.high);
      at_edge |= clamped != whole;
      result.include_key(static_cast<std::int64_t>(clamped));
    }
  }
  return at_edge && !contract.defines_integer_edges ? undefined(to) : result;
}

}  // namespace

const char* aten_name(Op op) { return row_of(op).aten; }

PointwiseRule::PointwiseRule(Op op, DType dtype, const Contract& contract)
    : row_(&row_of(op)), dtype_(dtype), contract_(contract) {
  ensure(is_floating(dtype) ? row_->real != nullptr : row_->integer.function != nullptr,
         "oracles: a pointwise op has no rule for a dtype");
}

Bound PointwiseRule::operator()(const Bound& a, const Bound& b) const {
  if (!is_floating(dtype_)) return on_integers(a, b);
  const int budget = dtype_ == DType::F64 ? row_->budget.f64 : row_->budget.f32;
  Bound result = row_->real(
      a, b,
      {dtype_, budget + contract_.extra_ulps, contract_.extra_ulps, contract_.keeps_subnormals,
       contract_.rounds_divisions, contract_.exact_remainders});
  if (row_->budget.is_math_function && contract_.absolute_error > 0 && result.has_numbers()) {
    result.include(result.lower() - contract_.absolute_error);
    result.include(result.upper() + contract_.absolute_error);
  }
  return contract_.keeps_order ? result : with_regrouping(result, row_->op, a, b, dtype_);
}

Bound PointwiseRule::on_integers(const Bound& a, const Bound& b) const {
  const IntegerRule& rule = row_->integer;
  const int bits = 8 * size_of(dtype_);
  const auto count = [](const Bound& x) { return std::min(Int{x.high} - x.low, kEnumerated) + 1; };
  const bool all = count(a) * count(b) <= kEnumerated;
  if (!contract_.defines_integer_edges && rule.is_edge != nullptr) {
    bool at_edge = false;
    for_each_sample(a, b, all, [&](Int x) {
      for_each_sample(b, a, all, [&](Int y) { at_edge |= rule.is_edge(x, y, bits); });
    });
    if (at_edge) return undefined(dtype_);
  }
  if (!all && !rule.monotone) {
    if (row_->op == Op::Remainder && b.low > 0) return {0, b.high - 1};
    if (row_->op == Op::BitwiseAnd && b.low >= 0) return {0, b.high};
    return anything(dtype_);
  }
  Bound result;
  bool unknown = false;
  for_each_sample(a, b, all, [&](Int x) {
    for_each_sample(b, a, all, [&](Int y) {
      const Int value = rule.function(x, y, bits);
      const std::int64_t wrapped = wrap(value, dtype_);
      result.include_key(wrapped);
      unknown |= !all && wrapped != value;
    });
  });
  return unknown ? anything(dtype_) : result;
}

Bound cast(const Bound& x, DType from, DType to, const Contract& contract) {
  if (from == to) return x;
  if (to == DType::Bool) {
    // The comparison rounds its operand to its dtype, which such a half need not have been.
    const bool unrounded = is_narrow(from) && !contract.rounds_casts;
    return PointwiseRule(Op::Ne, unrounded ? DType::F64 : from, contract)(x, {0, 0});
  }
  if (!is_floating(from) && !is_floating(to)) {
    const Bound wrapped = {wrap(x.low, to), wrap(x.high, to)};
    return Int{wrapped.high} - wrapped.low == Int{x.high} - x.low ? wrapped : anything(to);
  }

  // The value on its way, in a dtype from which one rounding finishes the cast.
  Bound value = x;
  if (!is_floating(from)) {
    const auto convert = [to](std::int64_t n) -> double {
      return to == DType::F64 ? static_cast<double>(n) : static_cast<float>(n);
    };
    value = Bound::real(convert(x.low)).include(convert(x.high));
  } else if (is_floating(to) && !is_narrow(to) && (to == DType::F64 || x.unrounded)) {
    return x;  // A pair of casts through f64 may be folded, and then the product fused.
  } else if (!is_narrow(from)) {
    value = settled(x, from);
  }
  if (!is_floating(to)) return to_integer(value, to, contract);

  Bound result = settled(value, to);
  if (is_narrow(to) && !contract.rounds_casts) {
    const Bound single = settled(value, DType::F32);
    result.include(x.unrounded ? x : value).include(single).include(settled(single, to));
  } else if (from == DType::F64 && !contract.rounds_casts && !result.holds(x)) {
    result.include(x).unrounded = true;
  }
  // Others take a number past the largest f8e4m3 to NaN.
  if (to == DType::F8E4M3 && !contract.defines_integer_edges && value.has_numbers()) {
    result.nan |= std::max(-value.lower(), value.upper()) > format_of(to).largest;
  }
  return result;
}

}  // namespace fissure::oracles
