// Holds the time of a call against a speed limit.
#pragma once

#include <functional>

#include "case_format/speed_limit.h"
#include "fuzz/speed/floor.h"
#include "oracles/verdict.h"

namespace fissure::fuzz {

/// A call with a lower floor is mostly the latency of its launches, and is not judged.
inline constexpr double kLeastTimedBytes = 16 << 20;

/// What any call may take on top of its floor: a launch, and the first and last waves of blocks.
inline constexpr double kLatencyMicroseconds = 5;

struct Timing {
  double microseconds = 0;
  double copy_rate = 0;  // The bytes that a copy beside it read and wrote in a microsecond.
};

/// The failure, if the call is too slow. `time_peer` gives nothing if the peer can't run the call.
/// It is asked only about a call that is too far above its floor, since no peer is below that.
std::optional<oracles::Failure> judge_speed(
    const corpus::SpeedLimit& limit, const Floor& floor, const Timing& timing,
    const std::function<std::optional<Timing>()>& time_peer);

}  // namespace fissure::fuzz
