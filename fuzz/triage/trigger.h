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

  /// For one that takes no time: an edit passes only if its `amplified` copies do too.
  bool amplifies = false;

  /// Of Fissure's own compiler. The case is also run without each of these.
  std::vector<std::string> switches;
};

/// `verdict` is that of `reduced`, and has a failure. If it has a stage, an edit counts as failing
/// only by going wrong there, since any other failure is another bug.
reports::Trigger learn_trigger(const corpus::Case& reduced, const oracles::Verdict& verdict,
                               const TriggerSettings& settings);

}  // namespace fissure::fuzz
