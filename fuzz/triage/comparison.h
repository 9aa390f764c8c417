// One campaign against an earlier one, by the causes of their findings and not by their names.
#pragma once

#include "reports/summary.h"

namespace fissure::fuzz {

struct Comparison {
  std::vector<reports::Entry> appeared;
  std::vector<reports::Entry> gone;  // Or only not found this time.
  std::vector<reports::Entry> still_there;
};

Comparison compare(const reports::Summary& earlier, const reports::Summary& later);

std::string describe(const Comparison& comparison);

}  // namespace fissure::fuzz
