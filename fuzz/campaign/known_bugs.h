// The bugs that someone has looked at and listed, so that only new ones fail a run.
#pragma once

#include <filesystem>

#include "fuzz/campaign/messages.h"
#include "fuzz/campaign/sandbox.h"

namespace fissure::fuzz {

/// A known bug's files are named relative to the file that lists it.
std::filesystem::path beside(const std::filesystem::path& file, const std::string& name);

/// With the evidence that was recorded for each case. A case that has none, or has changed since,
/// stands only for itself. Throws UserError if the file, or one that it names, is malformed.
std::vector<reports::KnownBug> read_known_bugs(const std::filesystem::path& file);

/// Says how many of their cases stand only for themselves, and what to do about it; or nothing.
std::string note_on_missing_evidence(std::span<const reports::KnownBug> bugs,
                                     const std::filesystem::path& file);

/// Throws UserError if a workaround names a switch that the target lacks, or a patch can't be run.
void require_usable_workarounds(const Testbed& testbed, std::span<const reports::KnownBug> bugs,
                                const std::filesystem::path& file);

/// The bug whose failure this is, as far as can be told without a reduction, or null. A listed case
/// is known only while it fails as it did, and passes without the same switches.
const reports::KnownBug* recognize(const corpus::Case& test_case, const oracles::Failure& failure,
                                   std::span<const reports::KnownBug> bugs, Sandbox& sandbox,
                                   const Testbed& testbed);

/// Runs a listed case, often enough that a flaky bug is seldom called fixed.
Rechecked recheck(const Testbed& testbed, const std::filesystem::path& case_file,
                  std::span<const reports::KnownBug> bugs);

}  // namespace fissure::fuzz
