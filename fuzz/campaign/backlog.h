// The failures that wait for triage. None is ever put down to a bug by its looks: it leaves only to
// be triaged, or because it is the very failure that a finding or a known bug has.
#pragma once

#include <functional>
#include <list>
#include <span>

#include "fuzz/triage/properties.h"
#include "reports/record.h"

namespace fissure::fuzz {

struct Waiting {
  explicit Waiting(reports::Suspect failed);

  /// Whether it has the trigger of one of these that fails in its way. It will most likely turn out
  /// to be that one, so others go first.
  [[nodiscard]] bool is_like(std::span<const reports::Finding> findings) const;

  reports::Suspect suspect;
  reports::Evidence evidence;
  Properties properties;
};

class Backlog {
 public:
  /// The same failure waits once, with the shorter case and the hits of both.
  void add(Waiting failed);

  /// Those that only a reduction can tell from other bugs. Errors with frames need none for that.
  [[nodiscard]] int unplaced() const;

  std::list<Waiting> failures;
};

}  // namespace fissure::fuzz
