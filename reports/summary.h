// A record as its readers want it: totals over the runs, and each bug once. fuzz/triage makes it.
#pragma once

#include "reports/record.h"

namespace fissure::reports {

enum class Status : std::uint8_t {
  New,
  Undecided,  // There was no time to reduce it, and it has the trigger of a known bug.
  Known,
};

/// The worst first.
enum class Severity : std::uint8_t {
  SilentlyWrong,
  CorruptsOrCrashes,
  Raises,    // Or hangs.
  EdgeCase,  // It needs extreme values or empty tensors.
  Slow,
};

std::string_view name_of(Status status);
std::string_view name_of(Severity severity);

struct Entry {
  Finding finding;
  std::vector<Finding> variants;  // Other cases with the same cause. Its hits include theirs.
  Status status = Status::New;
  Severity severity = Severity::SilentlyWrong;
  std::optional<KnownBug> known;
  std::string resembles;  // The signature of a known bug or an earlier entry that is like it.
  std::string dir;        // Relative to the campaign's folder. It depends on the signature alone.
};

struct Summary {
  std::vector<Plan> plans;  // These two have one for each run.
  std::vector<Environment> environments;
  double seconds = 0;  // Summed over the runs.
  Tally tally;
  std::vector<Sample> timeline;  // As if all runs had begun together.
  std::map<std::string, double> first_reached;
  std::set<std::string> unreached;
  std::vector<Entry> findings;  // The new ones first, and of those the worst.
  std::vector<KnownBug> fixed;

  /// Why it says little if there is no new finding: a run was cut short, or judged next to nothing.
  std::vector<std::string> doubts;

  [[nodiscard]] int count(Status status) const;
  [[nodiscard]] int new_findings() const { return count(Status::New); }
};

/// Less than a tenth. Sound campaigns judge nearly all, so this is a broken setup and not bad luck.
bool is_next_to_nothing(std::int64_t judged, std::int64_t all);

/// Nothing, unless next to nothing was judged.
std::string doubt_about(const Tally& tally);

/// A signature as lower-case words joined by hyphens, with a hash that keeps it distinct.
std::string file_name_for(std::string_view signature);

/// Eight hexadecimal digits that are the same on every machine.
std::string digest(std::string_view text);

}  // namespace fissure::reports
