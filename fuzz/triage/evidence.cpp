#include "fuzz/triage/evidence.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/simulator/checks.h"
#include "fuzz/triage/form.h"
#include "fuzz/triage/stack.h"
#include "fuzz/triage/stages.h"
#include "reports/trigger_words.h"

namespace fissure::fuzz {
namespace {

using oracles::Failure;
using oracles::FailureKind;
using reports::Evidence;
using reports::Trigger;

// These checks of the simulator name a mechanism, whichever scheduler's kernel breaches them.
bool names_a_mechanism(simulator::Check check) {
  using enum simulator::Check;
  return check == SharedRace || check == ClusterRace || check == CopyInFlight ||
         check == PeerMayHaveEnded || check == NarrowIndex || check == LaunchLimits ||
         check == NotResident;
}

// Symptoms that say only that the generated code is wrong.
bool is_wrong_code(const Failure& failure) {
  switch (failure.kind) {
    case FailureKind::WrongValue:
    case FailureKind::Clobbered:
    case FailureKind::Unwritten:
    case FailureKind::Nondeterministic:
    case FailureKind::DeviceFault:
      return true;
    case FailureKind::RefusedValid:
      return failure.check == oracles::kFalseIndexReport;
    default:
      const auto check = simulator::check_in(failure.check);
      return check && !names_a_mechanism(*check);
  }
}

bool is_error(const Failure& failure) {
  const FailureKind kind = failure.kind;
  return !is_wrong_code(failure) &&
         (kind == FailureKind::RefusedValid || kind == FailureKind::InternalError ||
          kind == FailureKind::Crash || kind == FailureKind::Hang);
}

template <typename Names>
bool overlap(const Names& some, const Names& others) {
  return std::ranges::find_first_of(some, others) != some.end();
}

bool meets(const Trigger& trigger, const Trigger& other) {
  return std::ranges::all_of(
      trigger.needs, [&](const Properties& need) { return overlap(need, other.properties); });
}

// These decide how ops share kernels and threads, and so hide the bugs of many other parts.
bool only_regroups(std::string_view culprit) {
  return culprit == "merge" || culprit == "inline" || culprit == "pointwise";
}

Properties telling_culprits(const Evidence& evidence) {
  Properties culprits(evidence.culprits.begin(), evidence.culprits.end());
  std::erase_if(culprits, only_regroups);
  return culprits;
}

// What the case has, and none of its failing edits lacked.
Properties essence_of(const Trigger& trigger) {
  Properties essence = trigger.properties;
  std::erase_if(essence,
                [&](const std::string& name) { return trigger.irrelevant.contains(name); });
  return essence;
}

double share_within(const Properties& some, const Properties& others) {
  const auto is_within = [&](const std::string& name) { return others.contains(name); };
  return static_cast<double>(std::ranges::count_if(some, is_within)) /
         static_cast<double>(std::max<std::size_t>(some.size(), 1));
}

double share_of_needs_met(const Trigger& trigger, const Properties& essence) {
  double met = 0;
  for (const Properties& need : trigger.needs) met += share_within(need, essence);
  return trigger.needs.empty() ? 1 : met / static_cast<double>(trigger.needs.size());
}

// For failures that go wrong at one place. That rules out most other bugs, so the two triggers may
// differ in part, as they do when one bug is reached by way of different ops. benchmarks/triage.py
// measures what the least agreement lets through, and what it keeps apart.
bool triggers_agree(const Evidence& a, const Evidence& b) {
  constexpr double kLeastAgreement = 0.5;
  constexpr double kWorthOfACulprit = 0.1;
  const Properties first = essence_of(a.trigger);
  const Properties second = essence_of(b.trigger);
  Properties either = first;
  either.insert(second.begin(), second.end());
  const double in_both = share_within(either, first) + share_within(either, second) - 1;
  double agreement =
      (share_of_needs_met(a.trigger, second) + share_of_needs_met(b.trigger, first) + in_both) / 3;
  if (overlap(telling_culprits(a), telling_culprits(b))) {
    agreement += kWorthOfACulprit;
  } else if (!telling_culprits(a).empty() || !telling_culprits(b).empty()) {
    if (stages::is_exact(a.layer)) return false;
    agreement -= kWorthOfACulprit;
  }
  return agreement >= kLeastAgreement;
}

// Without how far off a number is, which depends on the data. A lost NaN is another matter.
Properties bare_symptoms(const Trigger& trigger) {
  Properties symptoms;
  for (const std::string& symptom : trigger.symptoms)
    symptoms.insert(symptom.ends_with("NaN") ? symptom : symptom.substr(0, symptom.find(',')));
  return symptoms;
}

// Two kernels may be wrong in one way but for the op, and then the ops' own code is to blame.
bool need_different_ops(const Trigger& a, const Trigger& b) {
  const auto lacks_an_op_of = [](const Trigger& one, const Trigger& other) {
    return std::ranges::any_of(other.needs, [&](const Properties& need) {
      const auto is_op = [](const std::string& name) { return name.starts_with("op:"); };
      return std::ranges::any_of(need, is_op) && !overlap(need, one.properties);
    });
  };
  return lacks_an_op_of(a, b) && lacks_an_op_of(b, a);
}

bool are_comparable(const Evidence& earlier, const Evidence& found) {
  return earlier.kind == found.kind && earlier.message == found.message &&
         earlier.trigger.is_learned() && found.trigger.is_learned();
}

}  // namespace

std::string_view kind_of(const Failure& failure) {
  return is_wrong_code(failure) ? kWrongResult : name_of(failure.kind);
}

bool is_miscompilation(const Failure& failure) {
  return is_wrong_code(failure) || simulator::check_in(failure.check).has_value();
}

std::string identity_of(const Failure& failure) {
  return is_error(failure) ? reports::symptom_of(failure) : std::string(kind_of(failure));
}

Evidence evidence_of(const corpus::Case& test_case, const Failure& failure) {
  Evidence evidence{.kind = std::string(kind_of(failure)),
                    .symptom = reports::symptom_of(failure),
                    .form = form_of(test_case)};
  if (failure.mismatch) {
    const std::string& tensor = failure.mismatch->tensor;
    evidence.symptom += " of " + tensor.substr(0, tensor.rfind(' '));
  }
  if (is_error(failure)) {
    evidence.message = message_of(failure);
    evidence.frames = frames_of(failure);
  }
  return evidence;
}

bool is_same_failure(const Evidence& earlier, const Evidence& found) {
  if (earlier.kind != found.kind && !earlier.kind.empty()) return false;
  if (!earlier.frames.empty() && earlier.frames == found.frames && earlier.message == found.message)
    return true;
  // A bug that was listed without evidence has no message, and may have no kind or symptom.
  return earlier.form == found.form &&
         (earlier.symptom.empty() || earlier.symptom == found.symptom) &&
         (earlier.message.empty() || earlier.message == found.message);
}

bool has_same_cause(const Evidence& earlier, const Evidence& found) {
  if (is_same_failure(earlier, found)) return true;
  if (!are_comparable(earlier, found) || earlier.layer != found.layer) return false;
  const Trigger& first = earlier.trigger;
  const Trigger& second = found.trigger;
  if (earlier.message.empty() && stages::is_stage(earlier.layer)) {
    // One fails without something that the other needs, and needs nothing in its place.
    if (meets(first, second) != meets(second, first)) return false;
    return triggers_agree(earlier, found) &&
           (stages::is_exact(earlier.layer) ||
            (overlap(bare_symptoms(first), bare_symptoms(second)) &&
             !need_different_ops(first, second)));
  }
  // An error's own words are half of the evidence.
  if (!earlier.message.empty() && earlier.kind != name_of(FailureKind::Crash))
    return meets(first, second) || (meets(second, first) && !second.needs.empty());
  if (!meets(first, second) || !overlap(first.symptoms, second.symptoms)) return false;
  // So are the culprits, where every switch was tried. Another target's are only bisected.
  const Properties culprits = telling_culprits(earlier);
  if (earlier.layer.empty() && !culprits.empty() && culprits == telling_culprits(found) &&
      !first.needs.empty() &&
      first.properties.contains("calls:several") == second.properties.contains("calls:several")) {
    return true;
  }
  // A switch may hide a bug by chance, so one more culprit says nothing.
  return meets(second, first) &&
         (earlier.culprits.empty() || overlap(earlier.culprits, found.culprits));
}

bool resembles(const Evidence& earlier, const Evidence& found) {
  if (earlier.kind == found.kind && earlier.symptom == found.symptom && !earlier.message.empty())
    return true;
  return are_comparable(earlier, found) &&
         (meets(earlier.trigger, found.trigger) || meets(found.trigger, earlier.trigger));
}

bool may_have(const Properties& properties, const Trigger& trigger) {
  return trigger.is_learned() && std::ranges::all_of(trigger.needs, [&](const Properties& need) {
           return overlap(need, properties) || std::ranges::all_of(need, is_of_plan);
         });
}

std::string signature_of(const Failure& failure, const Evidence& evidence) {
  if (is_error(failure) || !evidence.trigger.is_learned()) return reports::symptom_of(failure);
  std::string signature = evidence.kind;
  const std::string layer = stages::is_stage(evidence.layer) ? "" : evidence.layer;
  const std::string culprit = evidence.culprits.empty() ? layer : evidence.culprits.front();
  if (!culprit.empty() && !only_regroups(culprit)) signature += " in " + culprit;
  std::set<std::string> names;
  for (const std::string& need : reports::main_needs(evidence.trigger)) {
    const bool is_plain = need.starts_with("op") || need.starts_with("layout:") ||
                          need.starts_with("dtype") || need.starts_with("data:");
    names.insert(is_plain ? need.substr(need.find(':') + 1) : need);
  }
  return names.empty() ? signature : fmt::format("{}: {}", signature, fmt::join(names, "+"));
}

}  // namespace fissure::fuzz
