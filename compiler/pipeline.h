// The compiler from top to bottom: a fusion and one call's arguments in, a guarded plan out.
#pragma once

#include <fissure/fusion.h>
#include <fissure/options.h>

#include "compiler/runtime/plan.h"

namespace fissure {

/// Reads no tensor but those on the host. The arguments must have passed `check_signature`.
std::shared_ptr<Plan> make_plan(const Fusion& fusion, const Options& options,
                                std::span<const Argument> arguments, Place place, bool explaining);

}  // namespace fissure
