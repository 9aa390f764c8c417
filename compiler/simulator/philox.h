// Philox4x32-10, of Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3" (2011).
#pragma once

#include <array>
#include <cstdint>

namespace fissure::simulator {

inline std::array<std::uint32_t, 4> philox_words(std::uint64_t key, std::uint64_t low,
                                                 std::uint64_t high) {
  const auto lower = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const auto upper = [](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); };
  std::array<std::uint32_t, 4> words = {lower(low), upper(low), lower(high), upper(high)};
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t a = std::uint64_t{0xd2511f53} * words[0];
    const std::uint64_t b = std::uint64_t{0xcd9e8d57} * words[2];
    words = {upper(b) ^ words[1] ^ (lower(key) + round * 0x9e3779b9), lower(b),
             upper(a) ^ words[3] ^ (upper(key) + round * 0xbb67ae85), lower(a)};
  }
  return words;
}

}  // namespace fissure::simulator
