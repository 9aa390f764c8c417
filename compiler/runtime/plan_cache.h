// The plans of one fusion, the most recently used first. There is no key: a call takes the first
// plan whose guards it meets.
#pragma once

#include <fissure/fusion.h>

#include "compiler/runtime/plan.h"

namespace fissure {

class PlanCache {
 public:
  PlanCache(Fusion fusion, Options options);

  /// Finds or makes the plan for a call, and fills `values` from its program.
  std::shared_ptr<const Plan> plan_for(std::span<const Argument> arguments, Place place,
                                       std::vector<std::int64_t>& values);

  /// What the plans so far have used, and which kinds of guard have failed.
  [[nodiscard]] std::set<std::string> features() const;

  const Fusion fusion;
  const Options options;

 private:
  using Plans = std::vector<std::shared_ptr<const Plan>>;

  void put_first(std::shared_ptr<const Plan> plan);

  mutable std::mutex mutex_;
  /// Replaced rather than changed, so that guards are checked outside the lock.
  std::shared_ptr<const Plans> plans_ = std::make_shared<Plans>();
  std::set<std::string> features_;
};

}  // namespace fissure
