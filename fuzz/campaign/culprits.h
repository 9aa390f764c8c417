// What makes a failing case pass: leaving out a layer or a pass of the compiler, or the workaround
// or patch of a known bug.
#pragma once

#include "fuzz/campaign/sandbox.h"

namespace fissure::fuzz {

/// Sets the evidence's layer and culprits.
void find_culprits(Sandbox& sandbox, const Testbed& testbed, const corpus::Case& failing,
                   reports::Evidence& evidence);

/// Whether it still passes without the layer, and without one of the culprits, that were found
/// then.
bool has_same_culprits(Sandbox& sandbox, const Testbed& testbed, const corpus::Case& failing,
                       const reports::Evidence& earlier);

/// By its workaround or its patch, which is relative to `folder`. False if it has neither.
bool passes_with_workaround(const reports::KnownBug& bug, const std::filesystem::path& folder,
                            Sandbox& sandbox, const Testbed& testbed, const corpus::Case& failing);

}  // namespace fissure::fuzz
