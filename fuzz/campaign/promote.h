// What becomes of a finding once someone has looked at it: a known bug while it is open, and a
// regression case when it is fixed. No other case is overwritten, and a known-bugs file keeps all
// else that it says, comments included.
#pragma once

#include <cstdio>
#include <filesystem>

#include "fuzz/campaign/testbed.h"

namespace fissure::fuzz {

struct Promotion {
  std::filesystem::path finding;  // Its folder. For a bug that is fixed, also a listed case.
  std::filesystem::path into;     // By default corpus/regressions, or the known-bugs file's folder.
  std::string name;               // By default from its signature.
  std::filesystem::path known_bugs;  // If given, the bug is listed there,
  std::string link;                  // with this. Findings with one link are one bug.
  std::filesystem::path same_as;     // A case of the listed bug that the finding belongs to.
  bool fixed = false;                // The bug is taken off the list instead.
};

/// Copies the reduced case, and gives its new path.
std::filesystem::path promote(const Promotion& promotion);

struct Relisting {
  std::filesystem::path known_bugs;
  double seconds = 300;  // For each case.
  std::FILE* log = stdout;
};

/// Runs each listed case, and notes this release among those in which its bug fails or passes. A
/// case without evidence gets it, as the case fails on this build, and one without a script gets
/// that. Gives how many are left without evidence: those that pass, or fail otherwise than their
/// signature says.
int relist(const Testbed& testbed, const Relisting& relisting);

}  // namespace fissure::fuzz
