#include "cli/values.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <string>

#include "compiler/check.h"

namespace fissure::cli {

double parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 7> kUnits = {
      {{"ms", 1e-3}, {"sec", 1}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}, {"d", 86400}}};
  std::string compact;
  for (const unsigned char c : text) {
    if (c != ' ') compact += static_cast<char>(std::tolower(c));
  }
  double seconds = 0;
  std::string_view rest = compact;
  while (!rest.empty()) {
    double count = 0;
    const auto [end, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), count, std::chars_format::fixed);
    if (error != std::errc() || count < 0) break;
    const std::string_view after = rest.substr(end - rest.data());
    const auto* unit =
        std::ranges::find_if(kUnits, [&](auto& u) { return after.starts_with(u.first); });
    const bool is_bare = after.empty() && rest == compact;
    if (unit == kUnits.end() && !is_bare) break;
    seconds += is_bare ? count : count * unit->second;
    rest = is_bare ? after : after.substr(unit->first.size());
  }
  if (!rest.empty() || !(seconds > 0) || seconds > 1e9) {
    refuse("'{}' is not a time above zero, such as 90s, 15m or 8h", text);
  }
  return seconds;
}

std::uint64_t parse_whole(std::string_view text, std::uint64_t least, std::uint64_t most) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < least || value > most) {
    refuse("'{}' is not a whole number from {} to {}", text, least, most);
  }
  return value;
}

double parse_factor(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= 1) || value > 1e9)
    refuse("'{}' is not a factor of at least 1, such as 4 or 1.5", text);
  return value;
}

std::pair<int, int> parse_shard(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) refuse("'{}' is not of the form I/N, such as 0/4", text);
  const std::uint64_t shards = parse_whole(text.substr(slash + 1), 1, 1'000'000);
  return {parse_whole(text.substr(0, slash), 0, shards - 1), shards};
}

}  // namespace fissure::cli
