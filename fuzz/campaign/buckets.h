// Deciding which failures are worth a reduction.
//
// The bucket of a wrong result is known only after a reduction. So that a frequent bug is not
// reduced over and over, a bucket keeps the features of its reduced cases, and a failure that has
// all those of one is just counted. Ever fewer of those are reduced all the same, in case another
// bug hides among them.
#pragma once

#include "reports/signature.h"

namespace fissure::fuzz {

/// Counts the suspect as a hit of a bucket that has had its reductions, if it looks like one.
bool count_if_familiar(const reports::Suspect& suspect, std::vector<reports::Finding>& buckets);

/// Files the suspect as it is, if its symptom is the signature of a known bug that is not fixed: no
/// reduction could move it to another bucket.
bool file_if_known(const reports::Suspect& suspect, const std::string& origin, reports::Run& run);

/// How many reductions this symptom's buckets have had; 0 for a symptom never seen.
int reductions_of(const std::string& symptom, const std::vector<reports::Finding>& buckets);

/// Adds a triaged failure to its bucket. Returns whether no bucket covered it before.
bool file_finding(reports::Finding finding, std::vector<reports::Finding>& buckets);

}  // namespace fissure::fuzz
