#include "compiler/cuda/spelling.h"

#include <fmt/ranges.h>

#include <bit>
#include <cmath>
#include <limits>

#include "compiler/graph/cuda_spelling.h"
#include "compiler/graph/op_table.h"

namespace fissure::cuda {
namespace {

template <typename Float>
std::string float_literal(Float value, std::string_view from_bits) {
  if (value != 0 && !std::isnormal(value)) return fmt::format("{} /* {} */", from_bits, value);
  constexpr bool kSingle = sizeof(Float) == sizeof(float);
  // Nine digits name a float even for a parser that rounds to double first.
  std::string text = kSingle ? fmt::format("{:.9g}", value) : fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  if (kSingle) text += 'f';
  return std::signbit(value) ? fmt::format("({})", text) : text;
}

template <typename Integer>
std::string integer_literal(Integer value, std::string_view suffix) {
  if (value == std::numeric_limits<Integer>::min()) {
    return fmt::format("({}{} - 1)", value + 1, suffix);
  }
  return value < 0 ? fmt::format("({}{})", value, suffix) : fmt::format("{}{}", value, suffix);
}

std::string widen(std::string_view value, DType from, Helpers& helpers) {
  if (from == DType::F8E5M2) return widen(fmt::format("{} << 8", value), DType::F16, helpers);
  if (from == DType::F8E4M3) {
    // Its bits, moved into an f32, stand for a number that is smaller by the difference of biases.
    return call("from_f8e4m3", R"([](unsigned b) {
    const unsigned magnitude = (b & 0x7f) == 0x7f ? 0x7fc00000 : (b & 0x7f) << 20;
    return __uint_as_float(magnitude | b >> 7 << 31) * 0x1p120f;
  })",
                value, helpers);
  }
  if (from == DType::BF16) {
    return call("from_bf16", "[](unsigned short h) { return __uint_as_float((unsigned)h << 16); }",
                value, helpers);
  }
  return call("from_f16", R"([](unsigned short h) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(h));
    return x;
  })",
              value, helpers);
}

std::string round_to_half(std::string_view value, DType to, Helpers& helpers) {
  if (to == DType::F16) {
    return call("to_f16", R"([](float x) {
    unsigned short h;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x));
    return h;
  })",
                value, helpers);
  }
  return call("to_bf16", R"([](float x) {
    unsigned short h;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(h) : "f"(x));
#else
    const unsigned u = __float_as_uint(x);
    h = x != x ? 0x7fff : (u + 0x7fff + (u >> 16 & 1)) >> 16;
#endif
    return h;
  })",
              value, helpers);
}

// The instructions for it, from sm_89 on, saturate, which is right for f8e4m3 alone.
std::string round_to_fp8(std::string_view value, DType to, Helpers& helpers) {
  constexpr std::string_view kDefinition = R"([](float x) -> unsigned char {{
#if {saturates} && __CUDA_ARCH__ >= 890
    unsigned short both;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(both) : "f"(0.0f), "f"(x));
    return both;
#else
    const unsigned bits = __float_as_uint(x), u = bits & 0x7fffffff;
    const unsigned normal = (u + (1 << {dropped} - 1) - 1 + (u >> {dropped} & 1) >> {dropped}) - {rebias};
    const unsigned tiny = __float2uint_rn(__uint_as_float(u) * {per_unit}.0f);
    const unsigned code = u < {least_normal:#x} ? tiny : normal < {overflow} ? normal : {overflow};
    return u > 0x7f800000 ? 0x7f : code | bits >> 31 << 7;
#endif
  }})";
  const bool saturates = to == DType::F8E4M3;
  const int fraction = saturates ? 3 : 2;
  const int bias = saturates ? 7 : 15;
  const std::string definition =
      fmt::format(fmt::runtime(kDefinition), fmt::arg("saturates", int{saturates}),
                  fmt::arg("dropped", 23 - fraction), fmt::arg("rebias", (127 - bias) << fraction),
                  fmt::arg("per_unit", 1 << (bias - 1 + fraction)),
                  fmt::arg("least_normal", (128 - bias) << 23),
                  fmt::arg("overflow", to_bits(std::numeric_limits<double>::infinity(), to)));
  return call(fmt::format("to_{}", name_of(to)), definition, value, helpers);
}

// Truncates, and sets the last bit if that lost anything, so that rounding the result to a half
// gives what rounding the double would.
std::string round_to_odd(std::string_view value, Helpers& helpers) {
  return call("round_to_odd", R"([](double x) {
    const float f = __double2float_rz(x);
    return __int_as_float(__float_as_int(f) | (f != x));
  })",
              value, helpers);
}

// PTX saturates, but gives NaN the most negative integer for all but one pair of types.
std::string saturate(std::string_view value, DType from, DType to) {
  std::string converted =
      fmt::format("__{}2{}_rz({})", cuda_type(from), to == DType::I64 ? "ll" : "int", value);
  if (size_of(to) < 4) {
    const int least = is_unsigned(to) ? 0 : -(1 << (8 * size_of(to) - 1));
    converted = fmt::format("({})min(max({}, {}), {})", cuda_type(to), converted, least,
                            least + (1 << 8 * size_of(to)) - 1);
  }
  return fmt::format("({0} != {0} ? 0 : {1})", value, converted);
}

// The same integer, by a detour that no optimizer sees through. ptxas 13.0 fuses max(max(a, -b), c)
// on 32 bits into one VIMNMX3 and loses the minus sign; min likewise. NVRTC makes that pattern of
// selects too, and of 64-bit values that it can narrow, so all that is chosen from goes this way.
std::string opaque(std::string_view value, DType dtype, Helpers& helpers) {
  if (dtype == DType::I64) {
    return call("opaque64", R"([](long long x) { asm("" : "+l"(x)); return x; })", value, helpers);
  }
  return call("opaque32",
              R"([](int x) { asm("prmt.b32 %0, %0, 0, 0x3210;" : "+r"(x)); return x; })", value,
              helpers);
}

// A select of untyped bits. Where ptxas 13.0 sees one between two floating constants, it takes -0
// for 0: `x < y ? 1.0f : -0.0f` gives 0, and so does the negation of a converted select of
// integers.
std::string select_bits(std::string_view condition, std::string_view a, std::string_view b,
                        DType dtype, Helpers& helpers) {
  constexpr std::string_view kDefinition = R"([](bool on, {0} a, {0} b) {{
    asm("{{ .reg .pred p; setp.ne.u32 p, %3, 0; selp.b{1} %0, %1, %2, p; }}"
        : "={2}"(a) : "{2}"(a), "{2}"(b), "r"((int)on));
    return a;
  }})";
  const int bits = 8 * size_of(dtype);
  const char constraint = is_half(dtype) ? 'h' : dtype == DType::F32 ? 'f' : 'd';
  return call(fmt::format("select{}", bits),
              fmt::format(kDefinition, cuda_type(dtype), bits, constraint),
              fmt::format("{}, {}, {}", condition, a, b), helpers);
}

// NVRTC would make a select of floating constants out of one of integers.
std::string to_real(std::string_view value, DType from, DType to, Helpers& helpers) {
  if (from == DType::Bool) return select_bits(value, "1", "0", to, helpers);
  return fmt::format("({}){}", cuda_type(to), opaque(value, from, helpers));
}

bool chooses_an_operand(Op op) {
  return op == Op::Maximum || op == Op::Minimum || op == Op::Relu || op == Op::Where;
}

}  // namespace

std::string call(const std::string& name, std::string_view definition, std::string_view arguments,
                 Helpers& helpers) {
  helpers.try_emplace(name, definition);
  return fmt::format("{}({})", name, arguments);
}

std::string flushed_exp2(std::string_view value, Helpers& helpers) {
  return call("flushed_exp2", R"([](float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  })",
              value, helpers);
}

std::string literal(Bits bits, DType dtype) {
  const auto word = static_cast<std::uint32_t>(bits);
  switch (dtype) {
    case DType::F64:
      return float_literal(std::bit_cast<double>(bits),
                           fmt::format("__longlong_as_double({:#x}ULL)", bits));
    case DType::F32:
      return float_literal(std::bit_cast<float>(word), fmt::format("__uint_as_float({:#x})", word));
    case DType::I64:
      return integer_literal(static_cast<std::int64_t>(bits), "LL");
    case DType::I32:
      return integer_literal(static_cast<std::int32_t>(word), "");
    case DType::Bool:
      return bits != 0 ? "true" : "false";
    case DType::I16:
    case DType::I8:
    case DType::U8:
      return fmt::format("({}){}", cuda_type(dtype),
                         integer_literal(std::get<std::int64_t>(from_bits(bits, dtype)), ""));
    case DType::F16:
    case DType::BF16:
    case DType::F8E4M3:
    case DType::F8E5M2:
    case DType::C64:
    case DType::C128:
      break;
  }
  return fmt::format("({}){:#06x}", cuda_type(dtype), word);
}

std::string cast(std::string_view value, DType from, DType to, Helpers& helpers) {
  if (from == to) return std::string(value);
  if (is_narrow(from)) return cast(widen(value, from, helpers), DType::F32, to, helpers);
  if (is_narrow(to)) {
    const std::string single =
        from == DType::F64 ? round_to_odd(value, helpers) : cast(value, from, DType::F32, helpers);
    return is_half(to) ? round_to_half(single, to, helpers) : round_to_fp8(single, to, helpers);
  }
  if (to == DType::Bool) return fmt::format("({} != 0)", value);
  if (is_floating(from) && is_integer(to)) return saturate(value, from, to);
  if (is_floating(to) && !is_floating(from)) return to_real(value, from, to, helpers);
  return fmt::format("({}){}", cuda_type(to), value);
}

bool may_compare(Op op, DType result) {
  if (op == Op::Cast) return !is_floating(result);
  return op != Op::Add && op != Op::Sub && op != Op::Mul && op != Op::Neg && op != Op::Where;
}

std::string without_range(std::string_view value, DType dtype, Helpers& helpers) {
  if (dtype == DType::F32) {
    return call("any_float", R"([](float x) {
    asm("{ .reg .b64 two; .reg .b32 t; mov.b64 two, {%0, %0}; mov.b64 {%0, t}, two; }" : "+f"(x));
    return x;
  })",
                value, helpers);
  }
  if (dtype != DType::F64) return std::string(value);
  return call("any_double", R"([](double x) { asm("" : "+d"(x)); return x; })", value, helpers);
}

std::string pointwise(Op op, DType dtype, std::span<const std::string> operands, Helpers& helpers) {
  if (op == Op::Where && is_floating(dtype) && !is_fp8(dtype)) {
    return select_bits(operands[0], operands[1], operands[2], dtype, helpers);
  }
  const auto spelling = fmt::runtime(cuda_spelling(op, dtype));
  if ((is_integer(dtype) || is_fp8(dtype)) && chooses_an_operand(op)) {
    const std::string first = op == Op::Where ? operands[0] : opaque(operands[0], dtype, helpers);
    return fmt::format(spelling, first, opaque(operands[operands.size() / 2], dtype, helpers),
                       opaque(operands.back(), dtype, helpers));
  }
  if (dtype != DType::F32 || (op != Op::Maximum && op != Op::Minimum)) {
    return fmt::format(spelling, operands.front(), operands[operands.size() / 2], operands.back());
  }
  const std::string name = op == Op::Maximum ? "max" : "min";
  constexpr std::string_view kDefinition = R"([](float a, float b) {{
#if __CUDA_ARCH__ >= 800
    asm("{0}.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a != a || b != b ? a + b : f{0}f(a, b);
#endif
  }})";
  return call(name + "imum", fmt::format(kDefinition, name),
              fmt::format("{}", fmt::join(operands, ", ")), helpers);
}

std::string philox(std::span<const std::string> operands, Helpers& helpers) {
  return call("philox",
              R"([](unsigned long long key, unsigned long long low, unsigned long long high) {
    uint4 w = make_uint4(low, low >> 32, high, high >> 32);
#pragma unroll
    for (unsigned round = 0; round < 10; ++round) {
      const unsigned long long a = 0xd2511f53ULL * w.x, b = 0xcd9e8d57ULL * w.z;
      w = make_uint4(b >> 32 ^ w.y ^ (unsigned)key + round * 0x9e3779b9, b,
                     a >> 32 ^ w.w ^ (unsigned)(key >> 32) + round * 0xbb67ae85, a);
    }
    return w;
  })",
              fmt::format("{}", fmt::join(operands, ", ")), helpers);
}

std::string atomic_join(Op op, DType dtype, std::string_view address, std::string_view value,
                        Helpers& helpers) {
  const std::string_view name = op == Op::Add ? "Add" : op == Op::Maximum ? "Max" : "Min";
  if (is_integer(dtype) || (op == Op::Add && dtype == DType::F64)) {
    const bool as_unsigned = op == Op::Add && dtype == DType::I64;
    return fmt::format("atomic{}({}({}), {})", name, as_unsigned ? "(unsigned long long*)" : "",
                       address, value);
  }
  // The f32 instruction flushes subnormals, which no sum with a term of this size can tell.
  constexpr std::string_view kFastSum = R"(
    if (x == 0) return;
    if (fabsf(x) >= 0x1p-100f) return (void)atomicAdd(at, x);)";
  constexpr std::string_view kDefinition = R"([]({0}* at, {0} x) {{{2}
    union {{ {0} value; {1} bits; }} old, joined;
    old.bits = *(volatile {1}*)at;
    for (;;) {{
      joined.value = {3};
      if (joined.bits == old.bits) return;
      const {1} found = atomicCAS(({1}*)at, old.bits, joined.bits);
      if (found == old.bits) return;
      old.bits = found;
    }}
  }})";
  const std::string definition = fmt::format(
      kDefinition, cuda_type(dtype), dtype == DType::F32 ? "unsigned" : "unsigned long long",
      op == Op::Add ? kFastSum : "",
      fmt::format(fmt::runtime(cuda_spelling(op, dtype)), "old.value", "x"));
  return call(fmt::format("atomic_{}_{}", info(op).name, name_of(dtype)), definition,
              fmt::format("{}, {}", address, value), helpers);
}

}  // namespace fissure::cuda
