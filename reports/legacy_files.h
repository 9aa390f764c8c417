// Release 3b2c8d3 kept no list of the files that it wrote, so in its folders any of them would pass
// for someone's own work, and be kept as a copy when it is written anew.
#pragma once

#include <filesystem>

namespace fissure::reports {

/// Lists each file of such a campaign's findings as Fissure's own, unless it says something that
/// neither the campaign's record nor its page does.
void adopt_legacy_files(const std::filesystem::path& campaign);

}  // namespace fissure::reports
