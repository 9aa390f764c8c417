#include "compiler/simulator/checks.h"

#include <fmt/format.h>

#include <algorithm>

namespace fissure::simulator {
namespace {

constexpr std::string_view kPrefix = "simulator: ";

// In the order of Check.
constexpr std::string_view kDescriptions[] = {
    "an access out of bounds",
    "a misaligned access",
    "a read of global memory never written",
    "a read of shared memory never written",
    "an access to shared memory that a copy is still filling",
    "a data race in shared memory",
    "a data race in shared memory between the blocks of a cluster",
    "a data race in global memory within a block",
    "a data race in global memory between blocks",
    "a write to memory that is read as read-only",
    "a read from a block outside the cluster",
    "a read from a block that may have ended",
    "a barrier that not all threads of the block reach",
    "a barrier that not all blocks reach",
    "a shuffle that not all threads of the warp reach",
    "a shuffle from a lane outside the warp",
    "overflow of an index",
    "overflow of a 32-bit index",
    "an index division or shift with an operand out of range",
    "a loop whose step is not positive",
    "a launch does not match its kernel's parameters",
    "a launch beyond the device's limits",
    "blocks that wait for each other are not resident together",
};
static_assert(std::size(kDescriptions) == static_cast<int>(Check::NotResident) + 1);

}  // namespace

CheckFailed::CheckFailed(Check check, std::string_view details)
    : InternalError(
          fmt::format("{}{}\n{}", kPrefix, kDescriptions[static_cast<int>(check)], details)),
      check_(check) {}

std::optional<Check> check_in(std::string_view first_line) {
  if (!first_line.starts_with(kPrefix)) return std::nullopt;
  const auto* found = std::ranges::find(kDescriptions, first_line.substr(kPrefix.size()));
  if (found == std::end(kDescriptions)) return std::nullopt;
  return static_cast<Check>(found - std::begin(kDescriptions));
}

}  // namespace fissure::simulator
