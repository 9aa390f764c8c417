#include "compiler/graph/op_table.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "compiler/check.h"
#include "compiler/graph/cuda_spelling.h"
#include "compiler/graph/elements.h"
#include "compiler/graph/host_math.h"

namespace fissure {
namespace {

using DTypes = std::uint16_t;

constexpr DTypes bit(DType dtype) { return 1 << static_cast<int>(dtype); }

constexpr DTypes all_that(bool (*holds)(DType)) {
  DTypes dtypes = 0;
  for (const DTypeInfo& row : kDTypeTable) dtypes |= holds(row.dtype) ? bit(row.dtype) : 0;
  return dtypes;
}

constexpr DTypes kReal = all_that(is_floating) & ~all_that(is_narrow);
constexpr DTypes kHalf = all_that(is_half);
constexpr DTypes kInteger = all_that(is_integer);
constexpr DTypes kNumber = kReal | kInteger;
constexpr DTypes kBitwise = kInteger | bit(DType::Bool);
constexpr DTypes kOrdered = kNumber | bit(DType::Bool);
/// An op that takes these has a formula for the parts in passes/complex.cpp.
constexpr DTypes kComplex = all_that(is_complex);
constexpr DTypes kAny = kOrdered | all_that(is_narrow) | kComplex;

/// An op in CUDA: `text`, unless there is one for the dtype. $T is the type and $U its unsigned
/// twin, $W is its width in bits, and $f is the suffix of its math functions.
struct Spelling {
  std::string_view text;
  std::string_view integer;
  std::string_view boolean;
  std::string_view f32;
};

struct Row {
  OpInfo info;
  std::array<LaneFunction, kDTypeCount> lanes = {};
  Spelling spelling = {};
};

template <typename Function, typename T>
constexpr int kArity = std::is_invocable_v<Function, T> ? 1 : 2;

template <typename Function, typename T>
auto invoke_lane(const Bits* a, const Bits* b, std::size_t i) {
  if constexpr (kArity<Function, T> == 1) {
    return Function()(decode<T>(a[i]));
  } else {
    return Function()(decode<T>(a[i]), decode<T>(b[i]));
  }
}

template <typename Function, typename T>
constexpr bool kGivesBool = std::is_same_v<decltype(invoke_lane<Function, T>({}, {}, 0)), bool>;

template <typename Function, typename T>
void lanes(Bits* result, const Bits* a, const Bits* b, const Bits*, std::size_t count) {
  using Result = std::conditional_t<kGivesBool<Function, T>, bool, T>;
  for (std::size_t i = 0; i < count; ++i) {
    result[i] = encode(static_cast<Result>(invoke_lane<Function, T>(a, b, i)));
  }
}

template <DTypes kTakes, typename Function, std::size_t kDType>
constexpr LaneFunction lanes_if_taken() {
  if constexpr ((kTakes >> kDType & 1) != 0) {
    return &lanes<Function, Element<kDType>>;
  } else {
    return nullptr;
  }
}

/// The arity, and whether the op gives a bool, are those of the host function. Any other result is
/// converted to the operands' type.
template <DTypes kTakes, typename Function>
constexpr Row pointwise(Op op, std::string_view name, int cost, Function, Spelling spelling) {
  using First = Element<std::countr_zero(kTakes)>;
  return [&]<std::size_t... kDTypes>(std::index_sequence<kDTypes...>) {
    return Row{{op, name, Family::Pointwise, kArity<Function, First>, kTakes,
                kGivesBool<Function, First>, cost},
               {lanes_if_taken<kTakes, Function, kDTypes>()...},
               spelling};
  }(std::make_index_sequence<kDTypeCount>());
}

constexpr Row other(Op op, std::string_view name, Family family, int arity, DTypes dtypes, int cost,
                    Op joins = Op::Copy) {
  return {{op, name, family, arity, dtypes, false, cost, joins}};
}

void where_lanes(Bits* result, const Bits* condition, const Bits* a, const Bits* b,
                 std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) result[i] = condition[i] != 0 ? a[i] : b[i];
}

constexpr Row where_row() {
  Row row = other(Op::Where, "where", Family::Pointwise, 3, kAny, 1);
  row.lanes.fill(&where_lanes);
  row.spelling = {"{0} ? {1} : {2}"};
  return row;
}

using host::wide;
using host::wrapping;

// clang-format off
constexpr Row kRows[] = {
    other(Op::Input, "input", Family::Leaf, 0, kAny, 0),
    other(Op::Constant, "constant", Family::Leaf, 0, kAny, 0),

    pointwise<kNumber | kComplex>(Op::Abs, "abs", 1, [](auto x) { return host::magnitude(x); },
        {.text = "fabs$f({0})", .integer = "($T)({0} < 0 ? 0 - ($U){0} : ($U){0})"}),
    pointwise<kNumber | kComplex>(Op::Neg, "neg", 1, [](auto x) { return -wrapping(x); },
        {.text = "-{0}", .integer = "($T)(0 - ($U){0})"}),
    pointwise<kNumber>(Op::Relu, "relu", 2, [](auto x) { return x < 0 ? 0 : x; },
        {"{0} < 0 ? ($T)0 : {0}"}),
    pointwise<kNumber>(Op::Sign, "sign", 3, [](auto x) { return (x > 0) - (x < 0); },
        {"{0} > 0 ? ($T)1 : {0} < 0 ? ($T)-1 : ($T)0"}),
    pointwise<kReal>(Op::Ceil, "ceil", 1, [](auto x) { return std::ceil(x); }, {"ceil$f({0})"}),
    pointwise<kReal>(Op::Floor, "floor", 1, [](auto x) { return std::floor(x); }, {"floor$f({0})"}),
    pointwise<kReal>(Op::Frac, "frac", 2, [](auto x) { return x - std::trunc(x); },
        {"{0} - trunc$f({0})"}),
    pointwise<kReal>(Op::Round, "round", 1, [](auto x) { return std::rint(x); }, {"rint$f({0})"}),
    pointwise<kReal>(Op::Trunc, "trunc", 1, [](auto x) { return std::trunc(x); }, {"trunc$f({0})"}),

    pointwise<kReal | kComplex>(Op::Acos, "acos", 25, [](auto x) { return std::acos(wide(x)); },
        {"acos$f({0})"}),
    pointwise<kReal | kComplex>(Op::Acosh, "acosh", 45, [](auto x) { return std::acosh(wide(x)); },
        {"acosh$f({0})"}),
    pointwise<kReal | kComplex>(Op::Asin, "asin", 25, [](auto x) { return std::asin(wide(x)); },
        {"asin$f({0})"}),
    pointwise<kReal | kComplex>(Op::Asinh, "asinh", 45, [](auto x) { return std::asinh(wide(x)); },
        {"asinh$f({0})"}),
    pointwise<kReal | kComplex>(Op::Atan, "atan", 20, [](auto x) { return std::atan(wide(x)); },
        {"atan$f({0})"}),
    pointwise<kReal | kComplex>(Op::Atanh, "atanh", 35, [](auto x) { return std::atanh(wide(x)); },
        {"atanh$f({0})"}),
    pointwise<kReal | kComplex>(Op::Cos, "cos", 25,
        [](auto x) { return std::cos(wide(x)); }, {"cos$f({0})"}),
    pointwise<kReal | kComplex>(Op::Cosh, "cosh", 15, [](auto x) { return std::cosh(wide(x)); },
        {"cosh$f({0})"}),
    pointwise<kReal>(Op::Erf, "erf", 25, [](auto x) { return std::erf(wide(x)); }, {"erf$f({0})"}),
    pointwise<kReal>(Op::Erfc, "erfc", 45, [](auto x) { return std::erfc(wide(x)); },
        {"erfc$f({0})"}),
    pointwise<kReal>(Op::Erfcinv, "erfcinv", 40, [](auto x) { return host::erfcinv(wide(x)); },
        {"erfcinv$f({0})"}),
    pointwise<kReal>(Op::Erfinv, "erfinv", 25, [](auto x) { return host::erfinv(wide(x)); },
        {"erfinv$f({0})"}),
    pointwise<kReal | kComplex>(Op::Exp, "exp", 8,
        [](auto x) { return std::exp(wide(x)); }, {"exp$f({0})"}),
    pointwise<kReal>(Op::Exp2, "exp2", 4, [](auto x) { return std::exp2(wide(x)); },
        {"exp2$f({0})"}),
    pointwise<kReal>(Op::Expm1, "expm1", 22, [](auto x) { return std::expm1(wide(x)); },
        {"expm1$f({0})"}),
    pointwise<kReal>(Op::Lgamma, "lgamma", 100, [](auto x) { return host::lgamma(wide(x)); },
        {"lgamma$f({0})"}),
    pointwise<kReal | kComplex>(Op::Log, "log", 22,
        [](auto x) { return std::log(wide(x)); }, {"log$f({0})"}),
    pointwise<kReal | kComplex>(Op::Log10, "log10", 23, [](auto x) { return std::log10(wide(x)); },
        {"log10$f({0})"}),
    pointwise<kReal>(Op::Log1p, "log1p", 25, [](auto x) { return std::log1p(wide(x)); },
        {"log1p$f({0})"}),
    pointwise<kReal | kComplex>(Op::Log2, "log2", 25, [](auto x) { return std::log2(wide(x)); },
        {"log2$f({0})"}),
    pointwise<kReal | kComplex>(Op::Reciprocal, "reciprocal", 8,
        [](auto x) { return 1 / x; }, {"1 / {0}"}),
    pointwise<kReal | kComplex>(Op::Rsqrt, "rsqrt", 4,
        [](auto x) { return 1 / std::sqrt(wide(x)); },
        {"rsqrt$f({0})"}),
    pointwise<kReal | kComplex>(Op::Sigmoid, "sigmoid", 18,
        [](auto x) { return 1 / host::one_plus_exp_of_negated(x); }, {"1 / (1 + exp$f(-{0}))"}),
    pointwise<kReal>(Op::Silu, "silu", 20,
        [](auto x) { return x / host::one_plus_exp_of_negated(x); }, {"{0} / (1 + exp$f(-{0}))"}),
    pointwise<kReal | kComplex>(Op::Sin, "sin", 25,
        [](auto x) { return std::sin(wide(x)); }, {"sin$f({0})"}),
    pointwise<kReal | kComplex>(Op::Sinh, "sinh", 22, [](auto x) { return std::sinh(wide(x)); },
        {"sinh$f({0})"}),
    pointwise<kReal | kComplex>(Op::Sqrt, "sqrt", 8,
        [](auto x) { return std::sqrt(x); }, {"sqrt$f({0})"}),
    pointwise<kReal | kComplex>(Op::Tan, "tan", 30,
        [](auto x) { return std::tan(wide(x)); }, {"tan$f({0})"}),
    pointwise<kReal | kComplex>(Op::Tanh, "tanh", 16, [](auto x) { return std::tanh(wide(x)); },
        {"tanh$f({0})"}),

    pointwise<kBitwise>(Op::BitwiseNot, "bitwise_not", 1,
        [](auto x) { return x ^ static_cast<decltype(x)>(-1); },
        {.text = "~{0}", .boolean = "!{0}"}),
    pointwise<kReal>(Op::Signbit, "signbit", 1, [](auto x) { return std::signbit(x); },
        {.text = "__double2hiint({0}) < 0", .f32 = "__float_as_int({0}) < 0"}),
    pointwise<kReal | kComplex>(Op::IsFinite, "is_finite", 1,
        [](auto x) { return std::isfinite(x); },
        {"isfinite({0})"}),
    pointwise<kReal | kComplex>(Op::IsInf, "is_inf", 1,
        [](auto x) { return std::isinf(x); }, {"isinf({0})"}),
    pointwise<kReal | kComplex>(Op::IsNan, "is_nan", 1,
        [](auto x) { return std::isnan(x); }, {"{0} != {0}"}),
    pointwise<kReal>(Op::IsNegInf, "is_neg_inf", 1, [](auto x) { return std::isinf(x) && x < 0; },
        {"{0} == -($T)__int_as_float(0x7f800000)"}),
    pointwise<kReal>(Op::IsPosInf, "is_pos_inf", 1, [](auto x) { return std::isinf(x) && x > 0; },
        {"{0} == ($T)__int_as_float(0x7f800000)"}),

    pointwise<kNumber | kComplex>(Op::Add, "add", 1,
        [](auto a, auto b) { return wrapping(a) + wrapping(b); },
        {.text = "{0} + {1}", .integer = "($T)(($U){0} + ($U){1})"}),
    pointwise<kNumber | kComplex>(Op::Sub, "sub", 1,
        [](auto a, auto b) { return wrapping(a) - wrapping(b); },
        {.text = "{0} - {1}", .integer = "($T)(($U){0} - ($U){1})"}),
    pointwise<kNumber | kComplex>(Op::Mul, "mul", 1,
        [](auto a, auto b) { return wrapping(a) * wrapping(b); },
        {.text = "{0} * {1}", .integer = "($T)(1u * ($U){0} * ($U){1})"}),
    pointwise<kNumber | kComplex>(Op::Div, "div", 10,
        [](auto a, auto b) { return host::quotient(a, b); },
        {.text = "{0} / {1}",
         .integer = "{1} == 0 || {1} == -1 ? ($T)(1u * ($U){0} * ($U){1}) : {0} / {1}"}),
    pointwise<kNumber>(Op::Fmod, "fmod", 40, [](auto a, auto b) { return host::fmod(a, b); },
        {.text = "fmod$f({0}, {1})", .integer = "{1} == 0 ? {0} : {1} == -1 ? 0 : {0} % {1}"}),
    pointwise<kNumber>(Op::Remainder, "remainder", 45,
        [](auto a, auto b) { return host::remainder(a, b); },
        {.text = "[]($T r, $T b) {{ return r != 0 && (r < 0) != (b < 0) ? r + b : r; }}"
                 "(fmod$f({0}, {1}), {1})",
         .integer = "[]($T r, $T b) {{ return r != 0 && (r < 0) != (b < 0) ? r + b : r; }}"
                    "({1} == 0 ? {0} : {1} == -1 ? 0 : {0} % {1}, {1})"}),
    pointwise<kNumber | kComplex>(Op::Pow, "pow", 70,
        [](auto a, auto b) { return host::pow(a, b); },
        {.text = "pow$f({0}, {1})",
         .integer = "{1} < 0 && {0} != 1 && {0} != -1 ? 0 : []($U x, $U n) {{ $U r = 1; "
                    "for (; n; n >>= 1, x *= 1u * x) if (n & 1) r *= 1u * x; "
                    "return ($T)r; }}({0}, {1})"}),
    pointwise<kReal>(Op::Atan2, "atan2", 45,
        [](auto a, auto b) { return std::atan2(wide(a), wide(b)); }, {"atan2$f({0}, {1})"}),
    pointwise<kReal>(Op::Nextafter, "nextafter", 15,
        [](auto a, auto b) { return std::nextafter(a, b); }, {"nextafter$f({0}, {1})"}),
    pointwise<kOrdered>(Op::Minimum, "minimum", 1,
        [](auto a, auto b) { return host::extreme<false>(a, b); },
        {.text = "{0} != {0} || {1} != {1} ? {0} + {1} : fmin$f({0}, {1})",
         .integer = "{0} < {1} ? {0} : {1}", .boolean = "{0} && {1}"}),
    pointwise<kOrdered>(Op::Maximum, "maximum", 1,
        [](auto a, auto b) { return host::extreme<true>(a, b); },
        {.text = "{0} != {0} || {1} != {1} ? {0} + {1} : fmax$f({0}, {1})",
         .integer = "{0} > {1} ? {0} : {1}", .boolean = "{0} || {1}"}),
    pointwise<kInteger>(Op::Gcd, "gcd", 200,
        [](auto a, auto b) { return std::gcd(host::magnitude(a), host::magnitude(b)); },
        {"[]($U a, $U b) {{ for ($U r; b; a = b, b = r) r = a % b; return ($T)a; }}"
         "({0} < 0 ? 0 - ($U){0} : ($U){0}, {1} < 0 ? 0 - ($U){1} : ($U){1})"}),

    pointwise<kOrdered | kComplex>(Op::Eq, "eq", 1,
        [](auto a, auto b) { return a == b; }, {"{0} == {1}"}),
    pointwise<kOrdered | kComplex>(Op::Ne, "ne", 1,
        [](auto a, auto b) { return a != b; }, {"{0} != {1}"}),
    pointwise<kOrdered>(Op::Lt, "lt", 1, [](auto a, auto b) { return a < b; }, {"{0} < {1}"}),
    pointwise<kOrdered>(Op::Le, "le", 1, [](auto a, auto b) { return a <= b; }, {"{0} <= {1}"}),
    pointwise<kOrdered>(Op::Gt, "gt", 1, [](auto a, auto b) { return a > b; }, {"{0} > {1}"}),
    pointwise<kOrdered>(Op::Ge, "ge", 1, [](auto a, auto b) { return a >= b; }, {"{0} >= {1}"}),

    pointwise<kBitwise>(Op::BitwiseAnd, "bitwise_and", 1, [](auto a, auto b) { return a & b; },
        {.text = "{0} & {1}", .boolean = "{0} && {1}"}),
    pointwise<kBitwise>(Op::BitwiseOr, "bitwise_or", 1, [](auto a, auto b) { return a | b; },
        {.text = "{0} | {1}", .boolean = "{0} || {1}"}),
    pointwise<kBitwise>(Op::BitwiseXor, "bitwise_xor", 1, [](auto a, auto b) { return a ^ b; },
        {.text = "{0} ^ {1}", .boolean = "{0} != {1}"}),
    pointwise<kInteger>(Op::ShiftLeft, "shift_left", 2,
        [](auto a, auto b) { return host::shifts_out(b) ? 0 : wrapping(a) << b; },
        {"($U){1} < $W ? ($T)(($U){0} << {1}) : 0"}),
    pointwise<kInteger>(Op::ShiftRight, "shift_right", 2,
        [](auto a, auto b) { return host::shifts_out(b) ? -(a < 0) : a >> b; },
        // A narrow operand is promoted, and only a shift by its whole width empties a u8.
        {"{0} >> (($U){1} < $W ? {1} : $W - ($W >= 32))"}),
    pointwise<kInteger>(Op::LogicalShiftRight, "logical_shift_right", 2,
        [](auto a, auto b) { return host::shifts_out(b) ? 0 : wrapping(a) >> b; },
        {"($U){1} < $W ? ($T)(($U){0} >> {1}) : 0"}),
    where_row(),
    other(Op::Cast, "cast", Family::Pointwise, 1, kAny, 1),

    other(Op::Real, "real", Family::Parts, 1, kComplex, 0),
    other(Op::Imag, "imag", Family::Parts, 1, kComplex, 0),
    other(Op::Complex, "complex", Family::Parts, 2, kReal, 0),

    other(Op::Copy, "copy", Family::Copy, 1, kAny, 0),
    other(Op::Cut, "cut", Family::Copy, 1, kAny, 0),

    other(Op::Permute, "permute", Family::View, 1, kAny, 0),
    other(Op::Reshape, "reshape", Family::View, 1, kAny, 0),
    other(Op::Squeeze, "squeeze", Family::View, 1, kAny, 0),
    other(Op::Broadcast, "broadcast", Family::View, 1, kAny, 0),
    other(Op::Expand, "expand", Family::View, 1, kAny, 0),
    other(Op::Slice, "slice", Family::View, 1, kAny, 0),
    other(Op::Flip, "flip", Family::View, 1, kAny, 0),

    other(Op::Pad, "pad", Family::Resize, 2, kAny, 3),
    other(Op::Cat, "cat", Family::Resize, 1, kAny, 3),

    other(Op::Size, "size", Family::Factory, 1, kAny, 0),
    other(Op::Full, "full", Family::Factory, 1, kAny & ~kComplex, 0),
    other(Op::Iota, "iota", Family::Factory, 1, bit(DType::I64), 1),
    other(Op::Uniform, "uniform", Family::Factory, 3, kReal, 20),

    other(Op::Sum, "sum", Family::Reduction, 1, kNumber | kComplex, 1, Op::Add),
    other(Op::Prod, "prod", Family::Reduction, 1, kNumber, 1, Op::Mul),
    other(Op::Max, "max", Family::Reduction, 1, kOrdered, 1, Op::Maximum),
    other(Op::Min, "min", Family::Reduction, 1, kOrdered, 1, Op::Minimum),
    other(Op::Mean, "mean", Family::Reduction, 1, kReal | kComplex, 1),
    other(Op::Var, "var", Family::Reduction, 2, kReal, 5),
    other(Op::Argmax, "argmax", Family::Reduction, 1, kNumber, 5),
    other(Op::Argmin, "argmin", Family::Reduction, 1, kNumber, 5),

    other(Op::Cumsum, "cumsum", Family::Scan, 1, kNumber | kComplex, 4, Op::Add),
    other(Op::Cumprod, "cumprod", Family::Scan, 1, kNumber, 4, Op::Mul),
    other(Op::Cummax, "cummax", Family::Scan, 1, kOrdered, 4, Op::Maximum),
    other(Op::Cummin, "cummin", Family::Scan, 1, kOrdered, 4, Op::Minimum),

    other(Op::IndexSelect, "index_select", Family::Lookup, 2, kAny, 4),
    other(Op::Gather, "gather", Family::Lookup, 2, kAny, 4),
    other(Op::TakeAlongAxis, "take_along_axis", Family::Lookup, 2, kAny, 4),
    other(Op::Scatter, "scatter", Family::Lookup, 3, kAny, 4),
    other(Op::ScatterAdd, "scatter_add", Family::Lookup, 3, kNumber | kComplex, 4, Op::Add),
    other(Op::ScatterMax, "scatter_max", Family::Lookup, 3, kNumber, 4, Op::Maximum),
    other(Op::ScatterMin, "scatter_min", Family::Lookup, 3, kNumber, 4, Op::Minimum),

    other(Op::Matmul, "matmul", Family::Library, 2, kReal | kHalf, 0),
    other(Op::Linear, "linear", Family::Library, 2, kReal | kHalf, 0),
    other(Op::GroupedMatmul, "grouped_matmul", Family::Library, 3, kReal | kHalf, 0),
    other(Op::Embedding, "embedding", Family::Library, 2, kAny, 0),
    other(Op::Argsort, "argsort", Family::Library, 1, kNumber | kHalf, 0),
    other(Op::Topk, "topk", Family::Library, 2, kNumber | kHalf, 0),
};
// clang-format on

constexpr auto kInfos = [] {
  std::array<OpInfo, std::size(kRows)> infos = {};
  for (const Row& row : kRows) infos.at(static_cast<std::size_t>(row.info.op)) = row.info;
  return infos;
}();
static_assert(std::ranges::equal(
                  kRows, kInfos, {}, [](const Row& row) { return row.info.op; }, &OpInfo::op),
              "the rows follow the order of the enum");

std::string spell(const Spelling& spelling, DType dtype) {
  const std::string_view particular = is_integer(dtype)      ? spelling.integer
                                      : dtype == DType::Bool ? spelling.boolean
                                      : dtype == DType::F32  ? spelling.f32
                                                             : "";
  const std::string type(cuda_type(dtype));
  const std::pair<std::string_view, std::string> placeholders[] = {
      {"$T", type},
      {"$U", size_of(dtype) == 1 ? "unsigned char" : "unsigned " + type},
      {"$W", std::to_string(8 * size_of(dtype))},
      {"$f", dtype == DType::F32 ? "f" : ""}};
  std::string text(particular.empty() ? spelling.text : particular);
  for (const auto& [placeholder, meaning] : placeholders) {
    for (std::size_t at = 0; (at = text.find(placeholder, at)) != std::string::npos;) {
      text.replace(at, placeholder.size(), meaning);
    }
  }
  return text;
}

}  // namespace

std::span<const OpInfo> all_ops() { return kInfos; }

const OpInfo& info(Op op) { return kInfos.at(static_cast<std::size_t>(op)); }

std::optional<Op> op_named(std::string_view name) {
  const auto* found = std::ranges::find(kInfos, name, &OpInfo::name);
  return found == kInfos.end() ? std::nullopt : std::optional(found->op);
}

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kDTypeTable, name, &DTypeInfo::name);
  return found == std::end(kDTypeTable) ? std::nullopt : std::optional(found->dtype);
}

LaneFunction lane_function(Op op, DType dtype) {
  const LaneFunction function =
      is_complex(dtype) ? nullptr : kRows[static_cast<int>(op)].lanes[static_cast<int>(dtype)];
  if (function == nullptr) {
    fail("graph: an op is used at a dtype that it lacks",
         fmt::format("{} of {}", info(op).name, name_of(dtype)));
  }
  return function;
}

std::string_view cuda_type(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::F64: return "double";
    case DType::F32: return "float";
    case DType::F16: case DType::BF16: return "unsigned short";
    case DType::I64: return "long long";
    case DType::I32: return "int";
    case DType::I16: return "short";
    case DType::I8: return "signed char";
    case DType::U8: case DType::F8E4M3: case DType::F8E5M2: return "unsigned char";
    case DType::Bool: return "bool";
    case DType::C64: case DType::C128: break;
  }
  // clang-format on
  fail("cuda: a complex value has reached a kernel");
}

std::string_view cuda_spelling(Op op, DType dtype) {
  static const auto spellings = [] {
    std::vector<std::string> all;
    for (const Row& row : kRows) {
      for (std::size_t i = 0; i < kDTypeCount; ++i) {
        all.push_back(row.lanes[i] != nullptr ? spell(row.spelling, static_cast<DType>(i)) : "");
      }
    }
    return all;
  }();
  lane_function(op, dtype);  // An op has a spelling exactly where it has host arithmetic.
  return spellings[static_cast<std::size_t>(op) * kDTypeCount + static_cast<std::size_t>(dtype)];
}

}  // namespace fissure
