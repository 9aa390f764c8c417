#include "fuzz/triage/grouping.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "case_format/body.h"
#include "fuzz/triage/evidence.h"

namespace fissure::fuzz {
namespace {

using reports::Entry;
using reports::Finding;
using reports::KnownBug;
using reports::Severity;
using reports::Status;

// Of one cause. Each widens what counts as that bug, once it is listed, and is a folder to write.
constexpr std::ptrdiff_t kMostCases = 8;

corpus::Case case_of(const Finding& finding) {
  return corpus::parse_case(finding.reduced, "a finding's case");
}

// Less is better. One that was recognized has no plan, and has not had its repro run.
auto rank_of(const Finding& finding) {
  return std::tuple(finding.failures == 0, finding.flaky(), finding.before.size(),
                    !finding.evidence.trigger.is_learned(),
                    finding.script_result.empty() && finding.explanation.empty(), finding.ops,
                    finding.elements, finding.reduced.size(), std::string_view(finding.reduced));
}

void absorb(Finding& kept, Finding more) {
  if (rank_of(more) < rank_of(kept)) std::swap(more, kept);
  kept.hits += more.hits;
  kept.reductions += more.reductions;
}

// Triage could learn no more than the symptom. One such bug would fill a report with its cases.
bool is_opaque(const Finding& finding) {
  const reports::Evidence& evidence = finding.evidence;
  return finding.tries > 0 && !evidence.trigger.is_learned() && evidence.frames.empty() &&
         (finding.flaky() || !finding.before.empty() || !evidence.message.empty());
}

bool has_cause_of(const Finding& a, const Finding& b) {
  if (has_same_cause(a.evidence, b.evidence) || has_same_cause(b.evidence, a.evidence)) return true;
  return is_opaque(a) && is_opaque(b) && a.evidence.symptom == b.evidence.symptom;
}

bool adds_nothing(const Finding& kept, const Finding& more) {
  const reports::Trigger& a = kept.evidence.trigger;
  const reports::Trigger& b = more.evidence.trigger;
  return is_same_failure(kept.evidence, more.evidence) ||
         (a.needs == b.needs && a.properties == b.properties && has_cause_of(kept, more));
}

template <typename Holds>
const KnownBug* first_open(std::span<const KnownBug> known, Holds holds) {
  for (const KnownBug& bug : known) {
    for (const reports::KnownCase& listed : bug.cases) {
      if (!listed.fixed && holds(bug, listed.evidence)) return &bug;
    }
  }
  return nullptr;
}

Entry entry_for(Finding finding, std::span<const KnownBug> known) {
  Entry entry{.severity = severity_of(finding)};
  if (const KnownBug* bug = known_bug_of(finding, known)) {
    entry.status = Status::Known;
    entry.known = *bug;
  } else if (finding.tries == 0) {
    const Properties properties = properties_of(case_of(finding));
    const auto may_be_it = [&](const KnownBug& /*bug*/, const reports::Evidence& listed) {
      return listed.kind == finding.evidence.kind && listed.message == finding.evidence.message &&
             may_have(properties, listed.trigger);
    };
    if (first_open(known, may_be_it) != nullptr) entry.status = Status::Undecided;
  }
  entry.finding = std::move(finding);
  return entry;
}

template <typename Holds>
bool any_case(const Entry& entry, Holds holds) {
  return holds(entry.finding) || std::ranges::any_of(entry.variants, holds);
}

bool belong_together(const Entry& a, const Entry& b) {
  if (a.status != b.status) return false;
  // What waits for triage is one line for each symptom, and each of its cases is kept.
  const bool both_wait = a.finding.tries == 0 && b.finding.tries == 0 && !a.known;
  return (both_wait && a.finding.signature == b.finding.signature) || is_same_bug(a, b);
}

void join(Entry& head, Entry more) {
  head.severity = std::min(head.severity, more.severity);
  head.finding.hits += more.finding.hits;
  head.variants.push_back(std::move(more.finding));
  std::ranges::move(more.variants, std::back_inserter(head.variants));
}

// Different causes may read alike, and each needs a folder of its own.
void keep_distinct(Finding& finding, std::set<std::string>& taken) {
  const std::string signature = finding.signature;
  for (int number = 2; !taken.insert(finding.signature).second; ++number)
    finding.signature = fmt::format("{} ({})", signature, number);
}

std::string likeness_of(const Finding& finding, std::span<const Entry> earlier,
                        std::span<const KnownBug> known) {
  const auto is_like = [&](const Finding& other) {
    return resembles(other.evidence, finding.evidence);
  };
  const KnownBug* bug = first_open(known, [&](const KnownBug& /*bug*/, auto& listed) {
    return resembles(listed, finding.evidence);
  });
  if (bug != nullptr) return bug->signature;
  const auto entry =
      std::ranges::find_if(earlier, [&](const Entry& one) { return any_case(one, is_like); });
  return entry == earlier.end() ? "" : entry->finding.signature;
}

}  // namespace

Finding untriaged(const reports::Suspect& suspect, const reports::Environment& environment) {
  const corpus::Case test_case = corpus::parse_case(suspect.text, "the failing case");
  return {.signature = reports::symptom_of(suspect.failure),
          .hits = suspect.hits,
          .failure = suspect.failure,
          .reduced = suspect.text,
          .original = suspect.original.empty() ? suspect.text : suspect.original,
          .ops = corpus::op_count(test_case),
          .elements = reports::largest_argument(test_case),
          .evidence = evidence_of(test_case, suspect.failure),
          .script = suspect.script,
          .environment = environment};
}

reports::Evidence evidence_in(const Finding& finding) {
  reports::Evidence evidence = evidence_of(case_of(finding), finding.failure);
  evidence.layer = finding.evidence.layer;
  evidence.culprits = finding.evidence.culprits;
  return evidence;
}

bool file_finding(Finding finding, std::vector<Finding>& findings) {
  std::vector<Finding*> same;
  for (Finding& earlier : findings) {
    if (!has_cause_of(earlier, finding)) continue;
    same.push_back(&earlier);
    if (earlier.worked_around_by != finding.worked_around_by || !adds_nothing(earlier, finding))
      continue;
    absorb(earlier, std::move(finding));
    return false;
  }
  if (std::ssize(same) >= kMostCases &&
      same.front()->worked_around_by == finding.worked_around_by) {
    same.front()->hits += finding.hits;
    same.front()->reductions += finding.reductions;
  } else {
    findings.push_back(std::move(finding));
  }
  return same.empty();
}

const KnownBug* known_bug_of(const Finding& finding, std::span<const KnownBug> known) {
  const KnownBug* by_evidence = first_open(known, [&](const KnownBug& /*bug*/, auto& listed) {
    return has_same_cause(listed, finding.evidence);
  });
  if (by_evidence != nullptr) return by_evidence;
  return first_open(known, [&](const KnownBug& bug, auto& /*listed*/) {
    return finding.worked_around_by.contains(bug.name());
  });
}

Severity severity_of(const Finding& finding) {
  using oracles::FailureKind;
  if (finding.failure.kind == FailureKind::Slow) return Severity::Slow;
  const reports::Trigger& trigger = finding.evidence.trigger;
  for (const char* edge : {"data:extreme", "size:empty"}) {
    if (trigger.properties.contains(edge) && !trigger.irrelevant.contains(edge))
      return Severity::EdgeCase;
  }
  const FailureKind kind = finding.failure.kind;
  if (kind == FailureKind::Clobbered || kind == FailureKind::DeviceFault ||
      kind == FailureKind::Crash || finding.failure.check.starts_with("simulator")) {
    return Severity::CorruptsOrCrashes;
  }
  const bool is_loud = kind == FailureKind::InternalError || kind == FailureKind::RefusedValid ||
                       kind == FailureKind::Hang;
  return is_loud ? Severity::Raises : Severity::SilentlyWrong;
}

bool is_same_bug(const Entry& earlier, const Entry& later) {
  if (earlier.known && later.known) return earlier.known->name() == later.known->name();
  return any_case(earlier, [&](const Finding& a) {
    return any_case(later, [&](const Finding& b) { return has_cause_of(a, b); });
  });
}

std::vector<Entry> entries_of(std::vector<Finding> findings, std::span<const KnownBug> known) {
  std::ranges::sort(findings, {}, rank_of);
  std::vector<Entry> entries;
  for (Finding& finding : findings) {
    finding.hits = std::max<std::int64_t>(finding.hits, 1);
    entries.push_back(entry_for(std::move(finding), known));
    // It may join two entries. The earlier of any two has the better case.
    for (std::size_t last = entries.size() - 1, i = last; i-- > 0;) {
      if (!belong_together(entries[i], entries[last])) continue;
      join(entries[i], std::move(entries[last]));
      entries.erase(entries.begin() + std::exchange(last, i));
    }
  }

  std::set<std::string> taken;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = entries[i];
    if (entry.known) {
      entry.finding.signature = entry.known->signature;
    } else {
      entry.resembles = likeness_of(entry.finding, std::span(entries).first(i), known);
    }
    keep_distinct(entry.finding, taken);
    entry.dir = "findings/" + reports::file_name_for(entry.finding.signature);
    std::set<std::string> taken_within;
    for (Finding& variant : entry.variants) keep_distinct(variant, taken_within);
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    const bool has_right_values = entry.finding.failure.kind == oracles::FailureKind::WrongLayout;
    return std::tuple(entry.status, entry.finding.tries == 0, entry.severity, has_right_values,
                      !entry.resembles.empty(), -entry.finding.hits, entry.finding.signature);
  });
  return entries;
}

}  // namespace fissure::fuzz
