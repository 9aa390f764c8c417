// The values that options take, beyond plain numbers and names. Each throws UserError with what
// would be right.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

namespace fissure::cli {

/// Seconds, from "90", "90s", "1.5m", "8h" or "1h30m".
double parse_duration(std::string_view text);

/// Decimal, with no sign.
std::uint64_t parse_whole(std::string_view text, std::uint64_t least, std::uint64_t most);

/// At least 1, as "4" or "1.5".
double parse_factor(std::string_view text);

/// "I/N", with I from 0 to N - 1.
std::pair<int, int> parse_shard(std::string_view text);

}  // namespace fissure::cli
