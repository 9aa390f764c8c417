#include "fuzz/triage/evidence.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/simulator/checks.h"
#include "fuzz/triage/form.h"
#include "fuzz/triage/stack.h"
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
bool only_regroups(std::string_view cure) {
  return cure == "merge" || cure == "inline" || cure == "pointwise";
}

Properties telling_cures(const Evidence& evidence) {
  Properties cures(evidence.cures.begin(), evidence.cures.end());
  std::erase_if(cures, only_regroups);
  return cures;
}

bool are_comparable(const Evidence& earlier, const Evidence& found) {
  return earlier.kind == found.kind && earlier.message == found.message &&
         earlier.trigger.is_learned() && found.trigger.is_learned();
}

}  // namespace

std::string_view kind_of(const Failure& failure) {
  return is_wrong_code(failure) ? kWrongResult : name_of(failure.kind);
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
  // An error's own words are half of the evidence.
  if (!earlier.message.empty() && earlier.kind != name_of(FailureKind::Crash))
    return meets(first, second) || (meets(second, first) && !second.needs.empty());
  if (!meets(first, second) || !overlap(first.symptoms, second.symptoms)) return false;
  // So are the cures, where every switch was tried. Another target's are only bisected.
  const Properties cures = telling_cures(earlier);
  if (earlier.layer.empty() && !cures.empty() && cures == telling_cures(found) &&
      !first.needs.empty() &&
      first.properties.contains("calls:several") == second.properties.contains("calls:several")) {
    return true;
  }
  // A switch may hide a bug by chance, so one more cure says nothing.
  return meets(second, first) && (earlier.cures.empty() || overlap(earlier.cures, found.cures));
}

bool resembles(const Evidence& earlier, const Evidence& found) {
  if (earlier.kind == found.kind && earlier.symptom == found.symptom && !earlier.message.empty())
    return true;
  return are_comparable(earlier, found) &&
         (meets(earlier.trigger, found.trigger) || meets(found.trigger, earlier.trigger));
}

bool may_have(const Properties& properties, const Trigger& trigger) {
  const auto is_given = [&](auto& name) { return is_of_plan(name) || properties.contains(name); };
  return trigger.is_learned() && std::ranges::all_of(trigger.needs, [&](const Properties& need) {
           return std::ranges::any_of(need, is_given);
         });
}

std::string signature_of(const Failure& failure, const Evidence& evidence) {
  if (is_error(failure) || !evidence.trigger.is_learned()) return reports::symptom_of(failure);
  std::string signature = evidence.kind;
  const std::string cure = evidence.cures.empty() ? evidence.layer : evidence.cures.front();
  if (!cure.empty() && !only_regroups(cure)) signature += " in " + cure;
  std::set<std::string> names;
  for (const std::string& need : reports::main_needs(evidence.trigger)) {
    const bool is_plain = need.starts_with("op") || need.starts_with("layout:") ||
                          need.starts_with("dtype") || need.starts_with("data:");
    names.insert(is_plain ? need.substr(need.find(':') + 1) : need);
  }
  return names.empty() ? signature : fmt::format("{}: {}", signature, fmt::join(names, "+"));
}

}  // namespace fissure::fuzz
