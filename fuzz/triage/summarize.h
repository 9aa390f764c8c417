// From a campaign's record to what its reports say.
#pragma once

#include "reports/summary.h"

namespace fissure::fuzz {

/// Of runs that took the same cases on the same build, only the furthest is counted.
reports::Summary summarize(const reports::Record& record);

}  // namespace fissure::fuzz
