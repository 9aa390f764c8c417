// Several cases as one, for a failure that shows only when they are compiled together.
#pragma once

#include <span>

#include "case_format/case.h"

namespace fissure::fuzz {

/// It has the style of the first. A case with fewer calls than another repeats its last.
corpus::Case side_by_side(std::span<const corpus::Case> cases);

}  // namespace fissure::fuzz
