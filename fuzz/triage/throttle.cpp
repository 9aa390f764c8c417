#include "fuzz/triage/throttle.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "fuzz/triage/evidence.h"

namespace fissure::fuzz {
namespace {

// A reduction costs some dozens of cases, so at this rate ten bugs take about half of the time.
constexpr double kCasesPerHit = 500;
constexpr double kFreeHits = 2;
// Another bug may need all that a frequent one does, and must still get its turn.
constexpr double kLeastShare = 0.02;

}  // namespace

std::vector<Throttle> throttles_for(std::span<const reports::Finding> findings,
                                    std::int64_t cases) {
  const double allowed = kFreeHits + (static_cast<double>(cases) / kCasesPerHit);
  std::vector<Throttle> throttles;
  for (const reports::Finding& finding : findings) {
    const reports::Trigger& trigger = finding.evidence.trigger;
    // An error that is known by its frames costs no reduction.
    double reductions = 0;
    for (const reports::Finding& other : findings) {
      if (has_same_cause(finding.evidence, other.evidence)) reductions += other.reductions;
    }
    // A trigger that every case may have is not avoided by running fewer.
    if (reductions <= allowed || !trigger.is_learned() || may_have({}, trigger)) continue;
    throttles.push_back({.trigger = {.needs = trigger.needs, .symptoms = trigger.symptoms},
                         .share = std::max(std::pow(allowed / reductions, 3), kLeastShare)});
  }
  return throttles;
}

bool is_passed_over(const corpus::Case& test_case, std::int64_t index,
                    std::span<const Throttle> throttles) {
  std::mt19937_64 random(index);
  const double draw = std::uniform_real_distribution()(random);
  const auto applies = [&](const Throttle& throttle) { return draw >= throttle.share; };
  if (std::ranges::none_of(throttles, applies)) return false;
  const Properties properties = properties_of(test_case);
  return std::ranges::any_of(throttles, [&](const Throttle& throttle) {
    return applies(throttle) && may_have(properties, throttle.trigger);
  });
}

}  // namespace fissure::fuzz
