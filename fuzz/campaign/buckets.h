// Deciding which failures are worth a reduction.
//
// The bucket of a wrong result is known only after a reduction. So that a frequent bug is not
// reduced over and over, a bucket keeps the features of its reduced cases, and a failure that has
// all those of one is just counted. Ever fewer of those are reduced all the same, in case another
// bug hides among them.
#pragma once

#include <span>

#include "reports/signature.h"

namespace fissure::fuzz {

/// Counts the suspect as a hit of a bucket that has had its reductions, if it looks like one.
bool count_if_familiar(const reports::Suspect& suspect, std::vector<reports::Finding>& buckets);

/// The same with any bucket, once there is no time left for a reduction.
bool count_if_alike(const reports::Suspect& suspect, std::vector<reports::Finding>& buckets);

/// Whether its symptom is the signature of a bug that is not fixed: no reduction could move it to
/// another bucket.
bool is_known_error(const reports::Suspect& suspect, std::span<const reports::KnownBug> bugs);

/// The queue for triage is bounded, and with it the record. When it is full, the longest case of
/// the most frequent symptom becomes a hit of the shortest.
void add_to_queue(reports::Suspect suspect, std::vector<reports::Suspect>& queue);

/// How many reductions this symptom's buckets have had; 0 for a symptom never seen.
int reductions_of(const std::string& symptom, const std::vector<reports::Finding>& buckets);

/// Adds a triaged failure to its bucket. Returns whether no bucket covered it before.
bool file_finding(reports::Finding finding, std::vector<reports::Finding>& buckets);

}  // namespace fissure::fuzz
