// `fissure replay`: judging the case files that a user names.
#pragma once

#include <cstdio>
#include <filesystem>

#include "fuzz/campaign/testbed.h"

namespace fissure::fuzz {

struct ReplaySettings {
  std::vector<std::filesystem::path> paths;  // Case files, and folders to search for them.
  std::filesystem::path junit;
  std::filesystem::path known_bugs;
  bool in_process = false;  // For a debugger or a sanitizer. A crash then ends the command.
  std::FILE* log = stdout;
  /// Called at the first program, if the testbed is Fissure's own compiler, which takes only
  /// fusions.
  std::function<Testbed()> back_end;
};

struct Replayed {
  int passed = 0;
  int known = 0;     // They fail, and are listed as known bugs.
  int unjudged = 0;  // Their calls were all inconclusive or declined.
  std::vector<oracles::Failure> failures;
  /// One for each file that is no valid case, and one if next to no case could be judged.
  std::vector<std::string> errors;
};

/// The files, and the case files under the folders.
std::vector<std::filesystem::path> case_files(const std::vector<std::filesystem::path>& paths);

/// The cases run in order, in one process for as long as it lives.
Replayed replay(Testbed testbed, const ReplaySettings& settings);

/// For `git bisect run`: 0 if all pass, 1 if one fails, and 125 if this build can't tell. Given a
/// `kind`, any other failure is such a build. A kind is that of a failure, or the first word of its
/// signature.
int bisect_status(const Replayed& replayed, std::string_view kind);

}  // namespace fissure::fuzz
