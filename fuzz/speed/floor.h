// The floor of a call: about the least time that its bytes and its arithmetic explain.
//
// It is counted in bytes, as the traffic of a copy that would take as long, so it is the same on
// every machine, and a measured copy rate turns it into a time.
#pragma once

#include "case_format/case.h"

namespace fissure::fuzz {

struct Floor {
  double traffic = 0;     // Each element that is needed is read once, and each result written once.
  double arithmetic = 0;  // Each element that is needed is computed once.

  /// A GPU overlaps the two.
  [[nodiscard]] double bytes() const { return std::max(traffic, arithmetic); }
};

/// Throws UserError if the call is invalid.
Floor floor_of(const Fusion& fusion, const corpus::Call& call);

}  // namespace fissure::fuzz
