// What Fissure's own compiler makes of a case, as properties. One bug is reached through many ops:
// a mean over a run-time size, a scalar argument and a pad's run-time value all become a run-time
// constant in a kernel. The compiler's IRs have a dozen kinds of node, so there the cases of one
// bug look alike, where their source does not.
#pragma once

#include "fuzz/triage/properties.h"

namespace fissure::fuzz {

/// A hook that changes nothing, and adds to `properties` what each planning hands from one stage to
/// the next: the graph's steps and what feeds them, and each kernel's accesses and constants. These
/// all begin with "ir:". It serves one thread.
std::shared_ptr<Hook> observe_plans(Properties& properties);

}  // namespace fissure::fuzz
