// Every failure has to be reduced before it can be put down to a bug, so a frequent bug would take
// a campaign's whole time. It is kept cheap by running fewer of the generated cases that have its
// trigger. No failure is ever ignored.
#pragma once

#include <span>

#include "reports/record.h"

namespace fissure::fuzz {

struct Throttle {
  reports::Trigger trigger;
  double share = 1;  // Of the cases with that trigger, those to run.
};

/// For the findings that have had more than their share of the hits, after `cases` were run.
std::vector<Throttle> throttles_for(std::span<const reports::Finding> findings, std::int64_t cases);

/// The same for the same case, number and throttles.
bool is_passed_over(const corpus::Case& test_case, std::int64_t index,
                    std::span<const Throttle> throttles);

}  // namespace fissure::fuzz
