// `fissure export`: cases as one file of tests, for the CI of the compiler's own team.
#pragma once

#include <cstdio>
#include <filesystem>

#include "fuzz/campaign/testbed.h"

namespace fissure::fuzz {

struct ExportSettings {
  std::vector<std::filesystem::path> paths;  // Case files, findings, and folders of either.
  std::filesystem::path out;                 // Its suffix picks pytest or GoogleTest.
  std::filesystem::path known_bugs;          // By default a known-bugs.json beside each case.
  std::FILE* log = stdout;
};

/// Runs each case, to learn what its test is to check and whether it fails as a known bug. Throws
/// UserError if a case is invalid, or if `out` exists and was not written by this.
void export_tests(const Testbed& testbed, const ExportSettings& settings);

}  // namespace fissure::fuzz
