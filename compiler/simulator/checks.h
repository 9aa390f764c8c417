// What the simulator checks. A breach is an InternalError whose first line is "simulator: " and the
// check's description. Findings are stored by that line, and `check_in` reads it back.
#pragma once

#include <fissure/error.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace fissure::simulator {

enum class Check : std::uint8_t {
  OutOfBounds,
  Misaligned,
  UnwrittenGlobal,
  UnwrittenShared,
  CopyInFlight,
  SharedRace,
  ClusterRace,
  GlobalRaceInBlock,
  GlobalRaceBetweenBlocks,
  ReadOnlyWritten,
  PeerOutsideCluster,
  PeerMayHaveEnded,
  DivergentBarrier,
  DivergentBlocks,
  DivergentShuffle,
  ShuffleLane,
  IndexOverflow,
  NarrowIndex,
  IndexOperand,
  LoopStep,
  LaunchParameters,
  LaunchLimits,
  NotResident,
};

class CheckFailed : public InternalError {
 public:
  CheckFailed(Check check, std::string_view details);

  [[nodiscard]] Check check() const { return check_; }

 private:
  Check check_;
};

/// The check whose breach has this first line.
std::optional<Check> check_in(std::string_view first_line);

}  // namespace fissure::simulator
