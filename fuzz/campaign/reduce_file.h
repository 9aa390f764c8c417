// `fissure reduce`: the triage of one case file that a user names.
#pragma once

#include <cstdio>
#include <filesystem>

#include "fuzz/campaign/triage.h"

namespace fissure::fuzz {

/// Writes the finding's folder. Throws UserError if the case does not fail, or if files
/// that are not Fissure's are in the way.
reports::Finding reduce_file(Testbed testbed, const std::filesystem::path& path,
                             const std::filesystem::path& out, TriageSettings settings,
                             std::FILE* log = stdout);

}  // namespace fissure::fuzz
