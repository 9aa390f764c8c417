#include "fuzz/triage/trigger.h"

#include <algorithm>
#include <cmath>

#include "fuzz/reducer/reducer.h"
#include "fuzz/triage/evidence.h"
#include "fuzz/triage/examination.h"
#include "fuzz/triage/stages.h"
#include "fuzz/triage/variations.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;

// The symptom, and for a wrong value whether it is lost, zero, a little off or far off.
std::string manner_of(const oracles::Failure& failure) {
  std::string symptom = reports::symptom_of(failure);
  if (!failure.mismatch || failure.mismatch->examples.empty()) return symptom;
  const oracles::Mismatch::Element& first = failure.mismatch->examples.front();
  const double expected = std::strtod(first.expected.c_str(), nullptr);
  const double actual = std::strtod(first.actual.c_str(), nullptr);
  if (std::isnan(expected)) return symptom + ", for a NaN";
  if (actual == 0) return symptom + ", zero";
  const bool is_near = std::abs(actual - expected) <= std::abs(expected) / 64;
  return is_near ? symptom + ", a little off" : symptom;
}

Properties lacking(const Properties& wanted, const Properties& present) {
  Properties lost;
  std::ranges::set_difference(wanted, present, std::inserter(lost, lost.end()));
  return lost;
}

struct Neighbour {
  Case edited;
  Properties properties;
};

// Those that lose the least come first, since they say the most.
std::vector<Neighbour> neighbours_of(const Case& reduced, std::span<const std::string> switches) {
  std::vector<Case> cases = variations_of(reduced);
  for (const std::string& name : switches) {
    Options& options = cases.emplace_back(reduced).options;
    options.forced.erase(name);
    options.disabled.insert(name);
  }
  // No step succeeds, so the reducer offers each once.
  constexpr int kMostSteps = 200;
  reduce(reduced, [&](const Case& step) { return cases.push_back(step), false; },
         {.attempts = kMostSteps});
  const Properties own = properties_of(reduced);
  std::set<std::string> seen = {corpus::print_case(reduced)};
  std::multimap<std::size_t, Neighbour> sorted;
  for (Case& edited : cases) {
    if (!seen.insert(corpus::print_case(edited)).second) continue;
    Properties properties = properties_of(edited);
    const std::size_t lost = lacking(own, properties).size();
    sorted.emplace(lost, Neighbour{std::move(edited), std::move(properties)});
  }
  std::vector<Neighbour> neighbours;
  neighbours.reserve(sorted.size());
  for (auto& [lost, neighbour] : sorted) neighbours.push_back(std::move(neighbour));
  return neighbours;
}

// The smallest sets that a passing edit lacks, of what every failing one has.
std::vector<Properties> needs_among(const Properties& common,
                                    const std::vector<Properties>& passing) {
  std::set<Properties> lost;
  for (const Properties& present : passing) lost.insert(lacking(common, present));
  lost.erase(Properties());
  std::vector<Properties> needs;
  std::ranges::copy_if(lost, std::back_inserter(needs), [&](const Properties& need) {
    return std::ranges::none_of(lost, [&](const Properties& other) {
      return other != need && std::ranges::includes(need, other);
    });
  });
  return needs;
}

// If just one other op fails in an op's place, and nothing explains why a third passes there, the
// second has a bug of its own.
Properties ops_that_matter_after_all(const Properties& own, const Properties& common,
                                     const std::vector<Properties>& passing,
                                     const std::vector<Properties>& failing) {
  Properties ops;
  for (const Properties& present : passing) {
    if (lacking(common, present).empty()) ops.merge(lacking(own, present));
  }
  std::erase_if(ops, [&](const std::string& name) {
    const auto lacks_it = [&](const Properties& present) { return !present.contains(name); };
    // The reducer puts a sum in the place of any reduction or scan that does not matter.
    return !name.starts_with("op:") || name == "op:sum" || name == "op:cumsum" ||
           std::ranges::count_if(failing, lacks_it) > 1;
  });
  return ops;
}

bool is_foregone(const Properties& lost, const std::vector<Properties>& needs) {
  return lost.empty() || std::ranges::any_of(needs, [&](const Properties& need) {
           return std::ranges::includes(lost, need);
         });
}

struct Trial {
  bool has_the_bug = false;
  Properties properties;
  std::optional<oracles::Failure> failure;
};

// Nothing if the edit can't be judged, or fails by another bug.
std::optional<Trial> try_edit(const Case& edited, const oracles::Verdict& original,
                              const TriggerSettings& settings, bool may_amplify) {
  const std::optional<oracles::Verdict> result = settings.judge(edited);
  if (!result) return std::nullopt;
  Trial trial{.properties = properties_of(edited, result->features), .failure = result->failure};
  const std::string stage = stage_of(original);
  const bool is_there = stage_of(*result) == stage;
  if (stages::is_exact(stage)) {
    trial.has_the_bug = is_there;
    return is_there || stage_of(*result).empty() ? std::optional(trial) : std::nullopt;
  }
  if (result->failure) {
    trial.has_the_bug = is_there && identity_of(*result->failure) == identity_of(*original.failure);
    return trial.has_the_bug || stage.empty() ? std::optional(trial) : std::nullopt;
  }
  if (!may_amplify || stage.empty()) return trial;
  for (const Case& larger : amplified(edited)) {
    std::optional<Trial> more = try_edit(larger, original, settings, /*may_amplify=*/false);
    if (!more || !more->has_the_bug) continue;
    more->properties.merge(trial.properties);
    return more;
  }
  return trial;
}

}  // namespace

reports::Trigger learn_trigger(const Case& reduced, const oracles::Verdict& verdict,
                               const TriggerSettings& settings) {
  reports::Trigger trigger{.properties = properties_of(reduced, verdict.features),
                           .symptoms = {manner_of(*verdict.failure)}};
  Properties common = trigger.properties;
  std::vector<Properties> passing;
  std::vector<Properties> failing;
  Properties untested = common;
  for (const auto& [edited, unrun] : neighbours_of(reduced, settings.switches)) {
    const bool is_skipped =
        settings.is_thrifty && is_foregone(lacking(common, unrun), needs_among(common, passing));
    std::optional<Trial> trial =
        is_skipped ? std::nullopt : try_edit(edited, verdict, settings, settings.amplifies);
    if (is_skipped || trial) untested = lacking(untested, lacking(untested, unrun));
    if (!trial) continue;
    Properties& present = trial->properties;
    if (trial->has_the_bug) {
      std::erase_if(common, [&](const std::string& name) { return !present.contains(name); });
      if (trial->failure) trigger.symptoms.insert(manner_of(*trial->failure));
      failing.push_back(std::move(present));
    } else {
      passing.push_back(std::move(present));
    }
  }
  common.merge(ops_that_matter_after_all(trigger.properties, common, passing, failing));
  trigger.needs = needs_among(common, passing);
  // A need in the compiler's IRs is the more exact, but people and the generator see only the case.
  Properties of_the_case = common;
  std::erase_if(of_the_case, [](const std::string& name) { return name.starts_with("ir:"); });
  for (Properties& need : needs_among(of_the_case, passing)) {
    if (std::ranges::count(trigger.needs, need) == 0) trigger.needs.push_back(std::move(need));
  }
  // A target may decline every edit that lacks an op, and that does not make the op dispensable.
  for (const std::string& name : untested) {
    if (name.starts_with("op:")) trigger.needs.push_back({name});
  }
  trigger.irrelevant = lacking(trigger.properties, common);
  return trigger;
}

}  // namespace fissure::fuzz
