// Judging a case that has a speed limit: the target and its peer are timed, and no value is read.
#pragma once

#include "fuzz/targets/target.h"

namespace fissure::fuzz {

/// Gives the peer of that name, which it starts when it is first asked for.
using Peers = std::function<Target&(const std::string& name)>;

/// Throws as Runner::judge does.
oracles::Verdict judge_timed(const corpus::Case& test_case, Target& target, const Peers& peers,
                             const RunnerSettings& settings);

}  // namespace fissure::fuzz
