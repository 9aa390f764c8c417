// Cases as one file of tests. A known bug is an expected failure, so its test fails once it is
// fixed.
#pragma once

#include <span>

#include "reports/record.h"

namespace fissure::reports {

struct ExportedTest {
  std::string name;  // Any text. It is made into a name that no other test has.
  corpus::Case test_case;
  std::string script;      // Python that exits with 0 if the case passes.
  std::string known_as;    // The link of the known bug, if it is one.
  std::string skipped_as;  // Why it can't be judged, if it can't.
};

/// Each script runs in a process of its own, so that a crash or a hang fails one test.
std::string pytest_file(std::span<const ExportedTest> tests, double timeout);

/// Against Fissure's own compiler.
std::string googletest_file(std::span<const ExportedTest> tests, const Environment& environment);

/// Whether one of the two above gave this text.
bool is_exported(std::string_view text);

}  // namespace fissure::reports
