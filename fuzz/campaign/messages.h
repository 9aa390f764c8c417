// What the processes of a campaign say to each other. Both ends are the same program, so none of
// this is a stored format.
#pragma once

#include "fuzz/runner.h"
#include "fuzz/triage/throttle.h"
#include "reports/record.h"

namespace fissure::fuzz {

/// To a worker.
struct Batch {
  reports::Range positions;
  bool compile_ahead = true;
  std::vector<Throttle> throttles;
};

/// From a worker: the outcome of its cases since the last one, up to the position `end`.
struct BatchReport {
  std::int64_t end = 0;
  reports::Tally tally;
  std::vector<reports::Suspect> suspects;  // The last case, if it failed.
};

/// To a sandbox.
struct Request {
  enum class Kind : std::uint8_t { Judge, Prepare, Facts, Remedies, RunScript, Inspect };
  Kind kind = Kind::Judge;
  std::vector<std::string> texts;  // Of cases, of the script, or of the question.
};

/// From a triage.
struct Triaged {
  reports::Finding finding;
  std::vector<reports::Suspect> others;  // Other failures that the reduction came upon.
  bool cut_short = false;                // By the testbed's deadline, or by a signal.
};

/// From a run of a known bug's case.
struct Rechecked {
  bool fixed = false;
  std::vector<reports::Suspect> changed;  // The case, if it now fails in another way.
};

/// From a search for one planted fault.
struct Search {
  std::int64_t cases = 0;
  double seconds = 0;
  int unrelated = 0;                       // Cases that failed without the fault too.
  std::vector<reports::Finding> findings;  // One, or none if the time ran out.
};

/// For the types above, Verdict, TargetFacts and lists of strings.
template <typename Message>
std::string encode(const Message& message);
template <typename Message>
Message decode(std::string_view text);

}  // namespace fissure::fuzz
