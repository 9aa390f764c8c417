#include "fuzz/campaign/backlog.h"

#include <algorithm>

#include "fuzz/triage/evidence.h"

namespace fissure::fuzz {

Waiting::Waiting(reports::Suspect failed) : suspect(std::move(failed)) {
  const corpus::Case test_case = corpus::parse_case(suspect.text, "the failing case");
  evidence = evidence_of(test_case, suspect.failure);
  properties = properties_of(test_case);
}

bool Waiting::is_like(std::span<const reports::Finding> findings) const {
  return std::ranges::any_of(findings, [&](const reports::Finding& finding) {
    return finding.evidence.kind == evidence.kind && finding.evidence.message == evidence.message &&
           may_have(properties, finding.evidence.trigger);
  });
}

void Backlog::add(Waiting failed) {
  const auto same = std::ranges::find_if(
      failures, [&](const Waiting& one) { return is_same_failure(one.evidence, failed.evidence); });
  if (same == failures.end()) return failures.push_back(std::move(failed));
  if (failed.suspect.text.size() < same->suspect.text.size()) std::swap(failed, *same);
  same->suspect.hits += failed.suspect.hits;
}

int Backlog::unplaced() const {
  return static_cast<int>(std::ranges::count_if(
      failures, [](const Waiting& one) { return one.evidence.frames.empty(); }));
}

}  // namespace fissure::fuzz
