// What makes a failing case pass: leaving out a layer or a pass of the compiler, or the workaround
// or patch of a known bug.
#pragma once

#include "fuzz/campaign/sandbox.h"

namespace fissure::fuzz {

/// Sets the evidence's layer and cures.
void find_cures(Sandbox& sandbox, const Rig& rig, const corpus::Case& failing,
                reports::Evidence& evidence);

/// Whether the layer and one of the cures that were found then cure it now.
bool has_same_cures(Sandbox& sandbox, const Rig& rig, const corpus::Case& failing,
                    const reports::Evidence& earlier);

/// By its workaround or its patch, which is relative to `folder`. False if it has neither.
bool is_cured_like(const reports::KnownBug& bug, const std::filesystem::path& folder,
                   Sandbox& sandbox, const Rig& rig, const corpus::Case& failing);

}  // namespace fissure::fuzz
