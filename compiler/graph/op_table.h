// What the rest of the project needs to know about each op.
#pragma once

#include <fissure/op.h>
#include <fissure/types.h>

#include <optional>
#include <span>
#include <string_view>

namespace fissure {

enum class Family : std::uint8_t {
  Leaf,       // Input, Constant
  Pointwise,  // Abs to Cast
  Parts,      // Real, Imag, Complex
  Copy,       // Copy, Cut
  View,       // Permute to Flip
  Resize,     // Pad, Cat
  Factory,    // Size to Uniform
  Reduction,
  Scan,
  Lookup,  // IndexSelect to ScatterMin
  Library,
};

struct OpInfo {
  Op op;
  std::string_view name;  // In snake case, as case files and <fissure/ops.h> spell it.
  Family family;
  int arity;             // The operands of a pointwise op; the fewest operands of any other.
  std::uint16_t dtypes;  // One bit per DType that the op takes as its data.
  bool gives_bool;       // Whatever it takes.
  int cost;              // GPU instructions per f32 element, roughly.
  Op joins = Op::Copy;   // The pointwise op that a fold or a scatter joins elements with, if any.

  [[nodiscard]] constexpr bool takes(DType dtype) const {
    return ((dtypes >> static_cast<int>(dtype)) & 1) != 0;
  }
};

/// The case labels of the pointwise ops that are wholly described by rows of tables. A switch over
/// ops has these and no default, so that the compiler points out each place that a new op needs.
// clang-format off
#define FISSURE_TABLE_OPS                                                                          \
  Op::Abs: case Op::Neg: case Op::Relu: case Op::Sign: case Op::Ceil: case Op::Floor:              \
  case Op::Frac: case Op::Round: case Op::Trunc: case Op::Acos: case Op::Acosh: case Op::Asin:     \
  case Op::Asinh: case Op::Atan: case Op::Atanh: case Op::Cos: case Op::Cosh: case Op::Erf:        \
  case Op::Erfc: case Op::Erfcinv: case Op::Erfinv: case Op::Exp: case Op::Exp2: case Op::Expm1:   \
  case Op::Lgamma: case Op::Log: case Op::Log10: case Op::Log1p: case Op::Log2:                    \
  case Op::Reciprocal: case Op::Rsqrt: case Op::Sigmoid: case Op::Silu: case Op::Sin:              \
  case Op::Sinh: case Op::Sqrt: case Op::Tan: case Op::Tanh: case Op::BitwiseNot:                  \
  case Op::Signbit: case Op::IsFinite: case Op::IsInf: case Op::IsNan: case Op::IsNegInf:          \
  case Op::IsPosInf: case Op::Add: case Op::Sub: case Op::Mul: case Op::Div: case Op::Fmod:        \
  case Op::Remainder: case Op::Pow: case Op::Atan2: case Op::Nextafter: case Op::Minimum:          \
  case Op::Maximum: case Op::Gcd: case Op::Eq: case Op::Ne: case Op::Lt: case Op::Le: case Op::Gt: \
  case Op::Ge: case Op::BitwiseAnd: case Op::BitwiseOr: case Op::BitwiseXor: case Op::ShiftLeft:   \
  case Op::ShiftRight: case Op::LogicalShiftRight
// clang-format on

constexpr bool is_scatter(Op op) { return op >= Op::Scatter && op <= Op::ScatterMin; }

/// For an op that is given its shape: the operand that has the first size.
constexpr std::optional<int> first_size_operand(Op op) {
  if (op == Op::Reshape || op == Op::Expand || op == Op::Full) return 1;
  if (op == Op::Uniform) return 3;
  return op == Op::Iota ? std::optional(0) : std::nullopt;
}

/// One row per op, in the order of the enum.
std::span<const OpInfo> all_ops();
const OpInfo& info(Op op);
std::optional<Op> op_named(std::string_view name);
std::optional<DType> dtype_named(std::string_view name);

}  // namespace fissure
