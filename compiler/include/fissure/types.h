// Element types, scalars and shapes.
#pragma once

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

namespace fissure {

enum class DType : std::uint8_t {
  F64,
  F32,
  F16,
  BF16,
  I64,
  I32,
  Bool,
  I16,
  I8,
  U8,
  F8E4M3,  ///< torch's float8_e4m3fn, which has no infinity.
  F8E5M2,
  C64,  ///< A pair of f32: the real part, and then the imaginary one.
  C128,
};

struct DTypeInfo {
  enum class Kind : std::uint8_t { Floating, Signed, Unsigned, Bool, Complex };

  DType dtype;
  std::string_view name;
  Kind kind;
  int bytes;
};

/// In the order of the enum.
inline constexpr DTypeInfo kDTypeTable[] = {
    {DType::F64, "f64", DTypeInfo::Kind::Floating, 8},
    {DType::F32, "f32", DTypeInfo::Kind::Floating, 4},
    {DType::F16, "f16", DTypeInfo::Kind::Floating, 2},
    {DType::BF16, "bf16", DTypeInfo::Kind::Floating, 2},
    {DType::I64, "i64", DTypeInfo::Kind::Signed, 8},
    {DType::I32, "i32", DTypeInfo::Kind::Signed, 4},
    {DType::Bool, "bool", DTypeInfo::Kind::Bool, 1},
    {DType::I16, "i16", DTypeInfo::Kind::Signed, 2},
    {DType::I8, "i8", DTypeInfo::Kind::Signed, 1},
    {DType::U8, "u8", DTypeInfo::Kind::Unsigned, 1},
    {DType::F8E4M3, "f8e4m3", DTypeInfo::Kind::Floating, 1},
    {DType::F8E5M2, "f8e5m2", DTypeInfo::Kind::Floating, 1},
    {DType::C64, "c64", DTypeInfo::Kind::Complex, 8},
    {DType::C128, "c128", DTypeInfo::Kind::Complex, 16},
};

constexpr const DTypeInfo& info(DType dtype) { return kDTypeTable[static_cast<int>(dtype)]; }
constexpr std::string_view name_of(DType dtype) { return info(dtype).name; }

/// Bytes per element.
constexpr int size_of(DType dtype) { return info(dtype).bytes; }

/// Real floating point.
constexpr bool is_floating(DType dtype) { return info(dtype).kind == DTypeInfo::Kind::Floating; }
/// Floating point that is only stored and converted: the halves, and the 8-bit floats.
constexpr bool is_narrow(DType dtype) { return is_floating(dtype) && size_of(dtype) < 4; }
constexpr bool is_half(DType dtype) { return is_floating(dtype) && size_of(dtype) == 2; }
constexpr bool is_fp8(DType dtype) { return is_floating(dtype) && size_of(dtype) == 1; }
constexpr bool is_unsigned(DType dtype) { return info(dtype).kind == DTypeInfo::Kind::Unsigned; }
constexpr bool is_integer(DType dtype) {
  return info(dtype).kind == DTypeInfo::Kind::Signed || is_unsigned(dtype);
}
constexpr bool is_complex(DType dtype) { return info(dtype).kind == DTypeInfo::Kind::Complex; }

/// The dtype of each part of a complex one. Any other is its own one part.
constexpr DType part_of(DType dtype) {
  return dtype == DType::C64 ? DType::F32 : dtype == DType::C128 ? DType::F64 : dtype;
}
constexpr int part_count(DType dtype) { return is_complex(dtype) ? 2 : 1; }

/// A number as the host writes it. It is converted to the dtype of the place where it is used.
using Scalar = std::variant<double, std::int64_t, bool>;

/// Sizes, strides (in elements) or axes.
using Dims = std::vector<std::int64_t>;

/// A size that each call supplies.
inline constexpr std::int64_t kSymbolic = -1;

inline constexpr int kMaxRank = 12;
inline constexpr int kMaxOps = 20'000;

}  // namespace fissure
