// What becomes of a finding once someone has looked at it: a known bug while it is open, so that
// only new ones fail a campaign, and a regression case when it is fixed.
#pragma once

#include <filesystem>

#include "fuzz/campaign/rig.h"

namespace fissure::fuzz {

/// A known bug's case is named relative to the file that lists it.
std::filesystem::path case_of(const reports::KnownBug& bug, const std::filesystem::path& file);

/// Throws UserError if the file, or a case that it lists, is malformed.
std::vector<reports::KnownBug> read_known_bugs(const std::filesystem::path& file);

/// Runs a known bug's case, often enough that a flaky bug is seldom called fixed.
bool is_fixed(const Rig& rig, const std::filesystem::path& case_file);

struct Promotion {
  std::filesystem::path finding;  // Its folder.
  std::filesystem::path into;     // By default corpus/regressions, or the known-bugs file's folder.
  std::string name;               // By default from its signature.
  std::filesystem::path known_bugs;  // If given, the bug is listed there,
  std::string link;                  // with this.
};

/// Copies the reduced case, and gives its new path. It overwrites no other case, and keeps all else
/// that the known-bugs file says, comments included.
std::filesystem::path promote(const Promotion& promotion);

}  // namespace fissure::fuzz
