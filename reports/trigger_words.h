// A trigger in the words of someone who does not know Fissure.
#pragma once

#include "reports/evidence.h"

namespace fissure::reports {

/// For each need, the one of its properties that says the most.
std::vector<std::string> main_needs(const Trigger& trigger);

/// What it needs of inputs, calls and options, as in "a transposed input". Its ops are left out.
std::vector<std::string> conditions_of(const Trigger& trigger);

/// "It needs `sum` and a transposed input; the dtype and the sizes don't matter." Nothing if the
/// trigger was not learned.
std::string trigger_sentence(const Trigger& trigger);

/// "a", "a and b", "a, b and c".
std::string in_a_row(const std::vector<std::string>& items);

}  // namespace fissure::reports
