// Replayed cases as a JUnit file, which CI systems show test by test.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace fissure::reports {

struct TestResult {
  enum class Outcome : std::uint8_t { Passed, Failed, Skipped, Error };
  std::string name;
  Outcome outcome = Outcome::Passed;
  std::string reason;  // One line.
  std::string details;
  double seconds = 0;
};

/// Throws UserError if the file is there, and is not one that `print_junit` made.
void require_room_for_junit(const std::filesystem::path& file);

std::string print_junit(std::string_view suite, std::span<const TestResult> results);

}  // namespace fissure::reports
