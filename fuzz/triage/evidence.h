// When two failures have the same cause. Likeness is no evidence of that: a bug that loses every
// update is like any bug that needs one. Two failures have the same cause only if
//
//   - they are the same case, and it fails in the same way; or
//   - they are errors or crashes with the same innermost frames and the same message; or
//   - each has what the other's trigger needs, they fail alike, and have the same culprits; or
//   - Fissure's own compiler first goes wrong at the same place, and their triggers mostly agree.
#pragma once

#include "fuzz/triage/properties.h"
#include "reports/record.h"

namespace fissure::fuzz {

inline constexpr std::string_view kWrongResult = "wrong-result";

/// One bug in generated code gives a wrong value here and a stray write there, so these are all of
/// the kind kWrongResult.
std::string_view kind_of(const oracles::Failure& failure);

/// Whether a kernel that ran was wrong: in its results, or by any check of the simulator.
bool is_miscompilation(const oracles::Failure& failure);

/// What a reduction holds fixed: the kind of a failure, and for an error its check.
std::string identity_of(const oracles::Failure& failure);

/// All that one run shows, without a trigger or culprits.
reports::Evidence evidence_of(const corpus::Case& test_case, const oracles::Failure& failure);

/// The first two of the rules above, which need no reduction.
bool is_same_failure(const reports::Evidence& earlier, const reports::Evidence& found);

bool has_same_cause(const reports::Evidence& earlier, const reports::Evidence& found);

/// Whether the one has what the other needs. This orders a report, and silences nothing.
bool resembles(const reports::Evidence& earlier, const reports::Evidence& found);

/// For a case that has not been run, so what the trigger needs of a plan is taken as given. False
/// if the trigger was not learned.
bool may_have(const Properties& properties, const reports::Trigger& trigger);

/// As in "wrong-result in transpose: permuted+slice", or an error's own words.
std::string signature_of(const oracles::Failure& failure, const reports::Evidence& evidence);

}  // namespace fissure::fuzz
