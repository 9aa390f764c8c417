// The campaign's loop. Each turn starts side jobs, hands out batches, takes in what has come back,
// and saves the record if it should.
//
// A side job is a triage, or a run of a known bug's case. While there is fuzzing to do, they get at
// most half of the jobs. Fuzzing pauses while many failures wait, and ends early enough for the
// last ones to be triaged, and at the deadline everything ends.
#pragma once

#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/source.h"

namespace fissure::fuzz {

/// Carries the run on, for its `time_left` if it has a `time_limit`, and up to the position `end`.
/// `save` is called whenever the run is consistent and worth keeping, the last time too.
void supervise(const Testbed& testbed, const CaseSource& source, const CampaignSettings& settings,
               std::int64_t end, reports::Run& run, const std::function<void()>& save);

}  // namespace fissure::fuzz
