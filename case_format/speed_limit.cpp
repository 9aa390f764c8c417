#include "case_format/speed_limit.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "compiler/check.h"

namespace fissure::corpus {

std::string spell(const SpeedLimit& limit) {
  return fmt::format("{}x {}", limit.slowdown, limit.peer.empty() ? "floor" : limit.peer);
}

SpeedLimit parse_speed_limit(std::string_view text) {
  SpeedLimit limit;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), limit.slowdown);
  const std::string_view rest(end, text.end());
  if (rest.starts_with("x ") && rest != "x floor") limit.peer = rest.substr(2);
  const bool has_baseline = rest == "x floor" || std::ranges::count(kPeers, limit.peer) > 0;
  if (error != std::errc() || !has_baseline || !std::isfinite(limit.slowdown) ||
      limit.slowdown < 1) {
    refuse(
        R"({:?} is no speed limit; write one as "4x floor", with a factor of at least 1 and one )"
        "of floor, {}",
        text, fmt::join(kPeers, ", "));
  }
  return limit;
}

}  // namespace fissure::corpus
