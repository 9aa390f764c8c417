// What becomes of a finding once someone has looked at it: a known bug while it is open, so that
// only new ones fail a campaign, and a regression case when it is fixed.
#pragma once

#include <filesystem>

#include "fuzz/campaign/rig.h"

namespace fissure::fuzz {

/// A known bug's case is named relative to the file that lists it.
std::filesystem::path case_of(const reports::KnownBug& bug, const std::filesystem::path& file);

/// Reads the file, and runs each bug's case to see whether it is fixed.
std::vector<reports::KnownBug> check_known_bugs(const Rig& rig, const std::filesystem::path& file);

struct Promotion {
  std::filesystem::path finding;  // Its folder.
  std::filesystem::path into;     // By default corpus/regressions, or the known-bugs file's folder.
  std::string name;               // By default from its signature.
  std::filesystem::path known_bugs;  // If given, the bug is listed there,
  std::string link;                  // with this.
};

/// Copies the reduced case, and gives its new path. It overwrites no other case or entry.
std::filesystem::path promote(const Promotion& promotion);

}  // namespace fissure::fuzz
