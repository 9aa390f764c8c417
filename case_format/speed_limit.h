// A case with a speed limit is timed, and its values are not judged. The limit is one of its
// styles, so that the file alone says how to replay it:
//
//   style speed_limit = "4x floor"       at most four times what its bytes and arithmetic explain
//   style speed_limit = "2x inductor"    at most twice as long as under torch.compile
#pragma once

#include <array>

#include "case_format/case.h"

namespace fissure::corpus {

inline constexpr char kSpeedLimitStyle[] = "speed_limit";

/// The targets that a case may be held against. A file can name no code of its own to run.
inline constexpr std::array<std::string_view, 2> kPeers = {"inductor", "nvfuser"};

struct SpeedLimit {
  double slowdown = 4;
  std::string peer;  // Empty for the floor.
};

std::string spell(const SpeedLimit& limit);

/// Throws UserError if the text is no limit.
SpeedLimit parse_speed_limit(std::string_view text);

inline bool is_timed(const Case& test_case) { return test_case.style.contains(kSpeedLimitStyle); }

}  // namespace fissure::corpus
