#include "fuzz/speed/judge_speed.h"

#include <fmt/format.h>

namespace fissure::fuzz {

std::optional<oracles::Failure> judge_speed(
    const corpus::SpeedLimit& limit, const Floor& floor, const Timing& timing,
    const std::function<std::optional<Timing>()>& time_peer) {
  const double least = kLatencyMicroseconds + (floor.bytes() / timing.copy_rate);
  double slowdown = timing.microseconds / least;
  if (slowdown <= limit.slowdown) return std::nullopt;
  std::string message = fmt::format(
      "It takes {:.0f} µs, {:.1f} times its floor of {:.0f} µs: it moves {:.0f} MB, its arithmetic "
      "is worth {:.0f} MB, and a copy runs at {:.0f} GB/s.",
      timing.microseconds, slowdown, least, floor.traffic / 1e6, floor.arithmetic / 1e6,
      timing.copy_rate / 1e3);
  if (!limit.peer.empty()) {
    const std::optional<Timing> peer = time_peer();
    if (!peer) return std::nullopt;
    slowdown = timing.microseconds / peer->microseconds;
    if (slowdown <= limit.slowdown) return std::nullopt;
    message += fmt::format(" That is {:.1f} times the {:.0f} µs that {} takes.", slowdown,
                           peer->microseconds, limit.peer);
  }
  return oracles::Failure{
      .kind = oracles::FailureKind::Slow, .message = message, .excess = slowdown / limit.slowdown};
}

}  // namespace fissure::fuzz
