#include "fuzz/campaign/culprits.h"

#include <algorithm>
#include <ranges>

#include "fuzz/campaign/diagnose.h"
#include "fuzz/campaign/inspector.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;
using Names = std::vector<std::string>;

bool passes(const oracles::Verdict& verdict) {
  return !verdict.failure && verdict.declined == 0 && verdict.is_conclusive();
}

bool passes_without(std::span<const std::string> switches, Sandbox& sandbox, const Testbed& testbed,
                    Case test_case) {
  if (!testbed.is_own_compiler())
    return passes(Inspector(sandbox).judge_without(switches, test_case));
  for (const std::string& name : switches) {
    test_case.options.forced.erase(name);
    test_case.options.disabled.insert(name);
  }
  return passes(sandbox.judge(test_case));
}

// A run takes seconds, so the list is halved: the culprit is the last switch of the shortest
// start of the list without which the case passes.
Names bisect_switches(Sandbox& sandbox, const Testbed& testbed, const Case& failing) {
  const Names switches = Inspector(sandbox).switches();
  const auto fails_up_to = [&](std::size_t last) {
    return !passes_without(std::span(switches).first(last + 1), sandbox, testbed, failing);
  };
  if (switches.empty() || fails_up_to(switches.size() - 1)) return {};
  const auto positions = std::views::iota(std::size_t{0}, switches.size() - 1);
  return {switches[std::ranges::partition_point(positions, fails_up_to) - positions.begin()]};
}

}  // namespace

void find_culprits(Sandbox& sandbox, const Testbed& testbed, const Case& failing,
                   reports::Evidence& evidence) {
  if (testbed.is_own_compiler()) {
    for (const std::string& name : switches_by_reach()) {
      if (!failing.options.disabled.contains(name) &&
          passes_without({&name, 1}, sandbox, testbed, failing))
        evidence.culprits.push_back(name);
    }
    return;
  }
  const Remedies remedies = sandbox.remedies(failing);
  const auto remedy = std::ranges::find_if(
      remedies, [&](const auto& named) { return passes(sandbox.judge(named.second)); });
  if (remedy != remedies.end()) evidence.layer = remedy->first;
  // The switches are those of the innermost layer.
  if (remedy == remedies.begin()) evidence.culprits = bisect_switches(sandbox, testbed, failing);
}

bool has_same_culprits(Sandbox& sandbox, const Testbed& testbed, const Case& failing,
                       const reports::Evidence& earlier) {
  if (testbed.is_own_compiler()) {
    return earlier.culprits.empty() ||
           std::ranges::any_of(earlier.culprits, [&](const std::string& name) {
             return passes_without({&name, 1}, sandbox, testbed, failing);
           });
  }
  if (earlier.layer.empty()) return true;
  return std::ranges::any_of(sandbox.remedies(failing), [&](const auto& named) {
    return named.first == earlier.layer && passes(sandbox.judge(named.second));
  });
}

bool passes_with_workaround(const reports::KnownBug& bug, const std::filesystem::path& folder,
                            Sandbox& sandbox, const Testbed& testbed, const Case& failing) {
  if (!bug.workaround.empty()) {
    Case changed = failing;
    for (const auto& [key, value] : bug.workaround.style) changed.style[key] = value;
    const Names switches(bug.workaround.disable.begin(), bug.workaround.disable.end());
    if (passes_without(switches, sandbox, testbed, changed)) return true;
  }
  if (bug.patch.empty() || testbed.is_own_compiler()) return false;
  Sandbox patched(testbed);
  Inspector(patched).patch(folder / bug.patch);
  return passes(patched.judge(failing));
}

}  // namespace fissure::fuzz
