// From one failure to a finding that is ready to file: confirm it in fresh processes, find the
// earlier cases that it needs, reduce it, and gather the evidence of its cause.
#pragma once

#include "fuzz/campaign/messages.h"
#include "fuzz/campaign/testbed.h"

namespace fissure::fuzz {

struct TriageSettings {
  double seconds = 60;  // For reducing, and as much again for learning the trigger.
  int jobs = 1;         // Attempts at once, for targets that are slow to judge one.
  bool sanitize = false;
  bool reduces = true;  // Otherwise the evidence is that of the case as it is.

  // A failure that turns out to have the cause of one of these needs no more work.
  std::span<const reports::Finding> earlier;
  std::span<const reports::KnownBug> known;
  std::filesystem::path known_folder;

  /// Whether to run the case again without the trigger that it was reduced to. If it still fails,
  /// it holds another bug, and is among the `others`. A known bug always gets this.
  bool looks_for_more = false;

  /// The case at a position of Suspect::history.
  std::function<corpus::Case(std::int64_t position)> earlier_case;

  /// Is told each step, as in "reducing, at 12 ops after 40 attempts".
  std::function<void(std::string)> on_step = [](const std::string&) {};
};

/// No case runs in the calling process. It plans to end by the testbed's deadline. Whatever goes
/// wrong, and if that deadline or a signal stops it, the finding holds the smallest case that was
/// seen to fail.
Triaged triage(const Testbed& testbed, const reports::Suspect& suspect,
               const TriageSettings& settings);

}  // namespace fissure::fuzz
