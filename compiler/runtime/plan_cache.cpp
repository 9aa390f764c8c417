#include "compiler/runtime/plan_cache.h"

#include "compiler/pipeline.h"
#include "compiler/planning.h"
#include "compiler/shapes/arguments.h"

namespace fissure {
namespace {

constexpr std::size_t kMostPlans = 64;

}  // namespace

PlanCache::PlanCache(Fusion fusion, Options options)
    : fusion(std::move(fusion)), options(std::move(options)) {
  static_cast<void>(Switches(this->options));
  if (this->options.device) check_device(*this->options.device);
}

std::shared_ptr<const Plan> PlanCache::plan_for(std::span<const Argument> arguments, Place place,
                                                std::vector<std::int64_t>& values) {
  check_signature(fusion, arguments);
  const auto failed_guard = [&](const Plan& plan) {
    values.resize(plan.program.slots());
    return plan.program.run([&](Probe probe) { return read_probe(fusion, arguments, probe); },
                            values.data());
  };
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Plans> plans = plans_;
  lock.unlock();

  std::optional<Topic> failed;
  for (const auto& plan : *plans) {
    if (plan->device != place.device || plan->deterministic != place.deterministic) continue;
    const std::optional<Topic> topic = failed_guard(*plan);
    if (!topic) {
      if (plan != plans->front()) put_first(plan);
      return plan;
    }
    if (!failed) failed = topic;
  }

  std::shared_ptr<const Plan> plan = make_plan(fusion, options, arguments, place, false);
  ensure(!failed_guard(*plan), "guards: a plan does not fit the call that it was made for");
  put_first(plan);
  lock.lock();
  for (const std::string_view feature : plan->features) features_.emplace(feature);
  if (failed) features_.insert(fmt::format("guard-failed:{}", name_of(*failed)));
  return plan;
}

void PlanCache::put_first(std::shared_ptr<const Plan> plan) {
  const std::scoped_lock lock(mutex_);
  Plans plans{std::move(plan)};
  for (const auto& other : *plans_) {
    if (other != plans[0] && plans.size() < kMostPlans) plans.push_back(other);
  }
  plans_ = std::make_shared<Plans>(std::move(plans));
}

std::set<std::string> PlanCache::features() const {
  const std::scoped_lock lock(mutex_);
  return features_;
}

}  // namespace fissure
