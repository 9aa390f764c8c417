// The C++ type of each dtype's elements, and their passage to and from Bits.
#pragma once

#include <bit>
#include <tuple>
#include <type_traits>

#include "compiler/graph/arithmetic.h"

namespace fissure {

/// The complex dtypes come last, and have no elements of their own here.
inline constexpr std::size_t kDTypeCount = static_cast<std::size_t>(DType::C64);

/// A float that the host can only convert. Without infinities, only the largest magnitude is NaN.
template <typename Word, int kFractionBits, bool kHasInfinity = true>
struct Narrow {
  static constexpr int kFraction = kFractionBits;
  static constexpr int kSign = 1 << (8 * sizeof(Word) - 1);
  static constexpr int kNan = kSign - 1;
  static constexpr int kBias = kNan >> (kFraction + 1);
  static constexpr bool kSaturates = !kHasInfinity;
  /// What a cast of too large a number gives.
  static constexpr int kOverflow = kSaturates ? kNan - 1 : kNan >> kFraction << kFraction;

  Word bits;
};

/// By the dtype's position in its enum.
template <std::size_t kDType>
using Element = std::tuple_element_t<
    kDType, std::tuple<double, float, Narrow<std::uint16_t, 10>, Narrow<std::uint16_t, 7>,
                       std::int64_t, std::int32_t, bool, std::int16_t, std::int8_t, std::uint8_t,
                       Narrow<std::uint8_t, 3, false>, Narrow<std::uint8_t, 2>>>;

template <typename T>
using Word = std::conditional_t<
    sizeof(T) == 8, std::uint64_t,
    std::conditional_t<sizeof(T) == 4, std::uint32_t,
                       std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint8_t>>>;

template <typename T>
T decode(Bits bits) {
  if constexpr (std::is_same_v<T, bool>) {
    return bits != 0;
  } else {
    return std::bit_cast<T>(static_cast<Word<T>>(bits));
  }
}

template <typename T>
Bits encode(T value) {
  return std::bit_cast<Word<T>>(value);
}

}  // namespace fissure
