// What one call of a case may do, and a target may not support. Such a call is declined, and the
// case's other calls are made.
#pragma once

#include <span>

#include "case_format/case.h"

namespace fissure::fuzz {

struct CallTrait {
  std::string_view name;    // As a target's Support lists it, beside the generator's traits.
  std::string_view reason;  // For declining.
  bool (*is_in)(const Fusion& fusion, const corpus::Call& call);
};

std::span<const CallTrait> call_traits();

}  // namespace fissure::fuzz
