// Learns which of a reduced case's properties matter, by editing the case and running each edit.
// A property that a failing edit lacks does not matter. Of the rest, those that a passing edit
// lacks are needed.
#pragma once

#include <functional>

#include "fuzz/triage/properties.h"
#include "reports/record.h"

namespace fissure::fuzz {

struct TriggerSettings {
  /// Gives nothing for a case that can't be judged, and when the time is up.
  std::function<std::optional<oracles::Verdict>(const corpus::Case&)> judge;

  /// For a target that takes seconds: runs only the edits whose result is in doubt.
  bool is_thrifty = false;
};

/// `verdict` is that of `reduced`, and has a failure.
reports::Trigger learn_trigger(const corpus::Case& reduced, const oracles::Verdict& verdict,
                               const TriggerSettings& settings);

}  // namespace fissure::fuzz
