// A record as its readers want it: totals over the runs, and each bucket once.
#pragma once

#include "reports/record.h"

namespace fissure::reports {

struct Entry {
  Finding finding;
  std::vector<Finding> variants;  // The buckets that its signature covers. Its hits include theirs.
  std::optional<KnownBug> known;
  std::string dir;  // Relative to the campaign's folder. It depends on the signature alone.
};

struct Summary {
  std::vector<Plan> plans;  // These two have one for each run.
  std::vector<Environment> environments;
  double seconds = 0;  // Summed over the runs.
  Tally tally;
  std::vector<Sample> timeline;  // As if all runs had begun together.
  std::map<std::string, double> first_reached;
  std::set<std::string> unreached;
  std::vector<Entry> findings;  // The new ones first, and of those the most frequent.
  std::vector<KnownBug> fixed;

  /// Why it says little if there is no new finding: a run was cut short, or judged next to nothing.
  std::vector<std::string> doubts;

  [[nodiscard]] int new_findings() const;
};

/// Less than a tenth. Sound campaigns judge nearly all, so this is a broken setup and not bad luck.
bool is_next_to_nothing(std::int64_t judged, std::int64_t all);

/// Nothing, unless next to nothing was judged.
std::string doubt_about(const Tally& tally);

/// Of runs that took the same cases on the same build, only the furthest is counted.
Summary summarize(const Record& record);

/// A signature as lower-case words joined by hyphens, with a hash that keeps it distinct.
std::string file_name_for(std::string_view signature);

/// Eight hexadecimal digits that are the same on every machine.
std::string digest(std::string_view text);

}  // namespace fissure::reports
