#include "fuzz/targets/timed_cases.h"

#include "case_format/body.h"
#include "compiler/check.h"
#include "fuzz/generator/call_shapes.h"
#include "reports/speed_repro.h"

namespace fissure::fuzz {
namespace {

using oracles::Outcome;
using oracles::Verdict;

void decline(const std::string& reason, Verdict& verdict) {
  oracles::failure_of({Outcome::Kind::Declined, reason}, verdict);
}

// A peer gets the case as its users would write it: at fixed sizes, and with no style of another's.
TimedCall time_on_peer(Target& peer, corpus::Case test_case, int call) {
  test_case.style = {{"shapes", "static"}};
  peer.begin_case();
  try {
    return peer.time(test_case, call);
  } catch (const Hang&) {
    return {.outcome = {Outcome::Kind::Crashed}};
  }
}

void judge_call(const corpus::Case& test_case, Target& target, const Peers& peers,
                reports::SpeedScript script, Verdict& verdict) {
  const corpus::Call& call = test_case.calls[script.call];
  if (call.must_refuse || !is_valid_call(test_case.fusion, call))
    refuse("call {} is invalid, and so can't be timed", script.call);
  const Floor floor = floor_of(test_case.fusion, call);
  if (floor.bytes() < kLeastTimedBytes) return decline("the call is too small to time", verdict);

  const TimedCall timed = target.time(test_case, script.call);
  verdict.failure = oracles::failure_of(timed.outcome, verdict);
  if (timed.outcome.kind == Outcome::Kind::Ran) {
    verdict.failure =
        judge_speed(script.limit, floor, timed.timing, [&]() -> std::optional<Timing> {
          if (script.limit.peer == "inductor" &&
              std::ranges::count(corpus::op_names(test_case), "cut") > 0) {
            decline("PyTorch has no way to ask for the store of a cut", verdict);
            return std::nullopt;
          }
          TimedCall theirs = time_on_peer(peers(script.limit.peer), test_case, script.call);
          if (theirs.outcome.kind != Outcome::Kind::Ran) {
            decline("the peer can't run it", verdict);
            return std::nullopt;
          }
          script.peer_source = std::move(theirs.source);
          return theirs.timing;
        });
  }
  if (timed.source.empty()) return;
  // A call that was near enough to its floor has met no peer.
  if (script.peer_source.empty()) script.limit.peer.clear();
  script.floor_bytes = floor.bytes();
  script.source = timed.source;
  verdict.script = reports::speed_repro(test_case, script);
}

}  // namespace

Verdict judge_timed(const corpus::Case& test_case, Target& target, const Peers& peers,
                    const RunnerSettings& settings) {
  if (test_case.program) refuse("only a fusion can have a speed limit");
  reports::SpeedScript script{
      .device = settings.device == DeviceKind::Cuda ? "cuda" : "cpu",
      .limit = corpus::parse_speed_limit(test_case.style.at(corpus::kSpeedLimitStyle)),
      .latency = kLatencyMicroseconds};
  target.begin_case();
  Verdict verdict;
  for (; verdict.calls < test_case.calls.size() && !verdict.failure; ++verdict.calls) {
    script.call = verdict.calls;
    require_within_budget(test_case, script.call, settings.tensor_bytes);
    try {
      judge_call(test_case, target, peers, script, verdict);
    } catch (const Hang& hang) {
      verdict.failure = failure_of(hang);
    }
    if (verdict.failure) verdict.failure->call = script.call;
  }
  verdict.features = target.features();
  return verdict;
}

}  // namespace fissure::fuzz
