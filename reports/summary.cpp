#include "reports/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "reports/phrases.h"

namespace fissure::reports {

std::string_view name_of(Status status) {
  return std::array{"new", "undecided", "known"}.at(static_cast<std::size_t>(status));
}

std::string_view name_of(Severity severity) {
  return std::array{"silently wrong", "corrupts or crashes", "raises or hangs", "edge case", "slow"}
      .at(static_cast<std::size_t>(severity));
}

int Summary::count(Status status) const {
  return static_cast<int>(std::ranges::count(findings, status, &Entry::status));
}

std::string doubt_about(const Tally& tally) {
  const std::int64_t judged = tally.calls - tally.declined - tally.inconclusive;
  if (!is_next_to_nothing(judged, std::max(tally.calls, tally.cases))) return {};
  if (tally.calls == 0) return "no call was judged";
  return fmt::format("only {} of its calls could be judged: {}", with_commas(judged),
                     why_unjudged(tally));
}

bool is_next_to_nothing(std::int64_t judged, std::int64_t all) {
  return judged == 0 || 10 * judged < all;
}

std::string file_name_for(std::string_view signature) {
  constexpr std::size_t kLongest = 60;
  std::string name;
  for (const unsigned char c : signature) {
    if (name.size() == kLongest) break;
    if (c < 0x80 && std::isalnum(c) != 0) {
      name += static_cast<char>(std::tolower(c));
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  if (!name.empty() && name.back() != '-') name += '-';
  return name + digest(signature);
}

std::string digest(std::string_view text) {
  std::uint32_t hash = 0x811c9dc5;  // FNV-1a.
  for (const unsigned char c : text) hash = (hash ^ c) * 0x01000193;
  return fmt::format("{:08x}", hash);
}

}  // namespace fissure::reports
