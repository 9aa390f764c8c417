#include "fuzz/triage/comparison.h"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/triage/grouping.h"
#include "reports/phrases.h"

namespace fissure::fuzz {

Comparison compare(const reports::Summary& earlier, const reports::Summary& later) {
  const auto is_in = [](const reports::Summary& summary, const reports::Entry& entry) {
    return std::ranges::any_of(summary.findings,
                               [&](auto& other) { return is_same_bug(other, entry); });
  };
  Comparison comparison;
  for (const reports::Entry& entry : later.findings)
    (is_in(earlier, entry) ? comparison.still_there : comparison.appeared).push_back(entry);
  for (const reports::Entry& entry : earlier.findings) {
    if (!is_in(later, entry)) comparison.gone.push_back(entry);
  }
  return comparison;
}

std::string describe(const Comparison& comparison) {
  std::string text;
  const auto list = [&](std::string_view word, const std::vector<reports::Entry>& entries) {
    for (const reports::Entry& entry : entries) {
      const bool is_new = entry.status == reports::Status::New;
      text += fmt::format("{:11} {}{}{}\n{:11} {}\n", word, reports::headline(entry.finding),
                          is_new ? "" : ", ", is_new ? "" : name_of(entry.status), "", entry.dir);
    }
  };
  list("new", comparison.appeared);
  list("gone", comparison.gone);
  list("still there", comparison.still_there);
  return text + fmt::format("{} new, {} gone, {} still there.", comparison.appeared.size(),
                            comparison.gone.size(), comparison.still_there.size());
}

}  // namespace fissure::fuzz
