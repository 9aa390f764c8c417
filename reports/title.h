// One line that says what goes wrong, for the tracker of the compiler in which it does.
#pragma once

#include "reports/record.h"

namespace fissure::reports {

/// As in "`x.copy_(x + y)` changes an earlier `z + x` under torch.compile". Code is in backticks.
std::string title_of(const Finding& finding);

}  // namespace fissure::reports
