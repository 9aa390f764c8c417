#include "fuzz/campaign/known_bugs.h"

#include <algorithm>

#include "compiler/check.h"
#include "fuzz/campaign/culprits.h"
#include "fuzz/campaign/diagnose.h"
#include "fuzz/campaign/inspector.h"
#include "fuzz/triage/evidence.h"
#include "fuzz/triage/form.h"
#include "reports/folder.h"
#include "reports/formats.h"
#include "reports/phrases.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;
using reports::Evidence;
using reports::KnownBug;

constexpr int kPassesToBeFixed = 3;

// What a signature says of the failure, if it is one that Fissure wrote.
Evidence evidence_in_signature(const std::string& signature) {
  using oracles::FailureKind;
  const std::string word = signature.substr(0, signature.find_first_of(" ,:"));
  if (word == kWrongResult || word == "stale") return {.kind = std::string(kWrongResult)};
  const std::optional<FailureKind> kind = oracles::failure_kind_named(word);
  if (!kind) return {};
  const bool has_check = signature.starts_with(word + ": ") && !word.starts_with("wrong-") &&
                         kind != FailureKind::AcceptedInvalid;
  const oracles::Failure failure{.kind = *kind,
                                 .check = has_check ? signature.substr(word.size() + 2) : ""};
  return {.kind = std::string(kind_of(failure)), .symptom = has_check ? signature : ""};
}

}  // namespace

fs::path beside(const fs::path& file, const std::string& name) { return file.parent_path() / name; }

std::vector<KnownBug> read_known_bugs(const fs::path& file) {
  auto [version, bugs] = reports::load_known_bugs(file);
  for (KnownBug& bug : bugs) {
    if (!bug.patch.empty() && !fs::is_regular_file(beside(file, bug.patch)))
      refuse("{}: there is no patch {}", file.string(), beside(file, bug.patch).string());
    for (reports::KnownCase& listed : bug.cases) {
      const std::string form = form_of(corpus::load_case(beside(file, listed.path)));
      const fs::path stored = reports::evidence_file_of(beside(file, listed.path));
      if (version > 1 && fs::exists(stored)) {
        const reports::StoredEvidence recorded = reports::load_evidence(stored);
        listed.evidence = recorded.evidence;
        listed.seen_on = recorded.seen_on;
        listed.vectors = recorded.vectors;
      }
      if (listed.evidence.form != form) listed.evidence = evidence_in_signature(bug.signature);
      listed.evidence.form = form;
    }
  }
  return std::move(bugs);
}

std::string note_on_missing_evidence(std::span<const KnownBug> bugs, const fs::path& file) {
  std::int64_t count = 0;
  for (const KnownBug& bug : bugs) {
    count += std::ranges::count_if(bug.cases, [](const reports::KnownCase& listed) {
      return listed.evidence.frames.empty() && !listed.evidence.trigger.is_learned();
    });
  }
  if (count == 0) return {};
  return fmt::format(
      "Note: for {}, no cause is on record, and no other case counts as that bug. `fissure relist "
      "{}`, with the campaign's --target, --device and --python, records it.",
      reports::counted(count, "listed case"), reports::shell_word(file.string()));
}

void require_usable_workarounds(const Testbed& testbed, std::span<const KnownBug> bugs,
                                const fs::path& file) {
  std::optional<std::vector<std::string>> switches;
  if (testbed.is_own_compiler()) switches = switches_by_reach();
  Sandbox sandbox(testbed);
  for (const KnownBug& bug : bugs) {
    for (const std::string& name : bug.workaround.disable) {
      if (!switches) switches = Inspector(sandbox).switches();
      if (std::ranges::count(*switches, name) == 0)
        refuse("{}: the workaround of {} disables '{}', and the target has no such switch",
               file.string(), bug.name(), name);
    }
    if (bug.patch.empty()) continue;
    if (testbed.is_own_compiler())
      refuse("{}: {} has a patch, which only a target in Python can take", file.string(),
             bug.name());
    try {
      Inspector(sandbox).patch(beside(file, bug.patch));
    } catch (const UserError& error) {
      refuse("{}: the patch can't be applied: {}", beside(file, bug.patch).string(), error.what());
    }
    sandbox.discard();
  }
}

const KnownBug* recognize(const corpus::Case& test_case, const oracles::Failure& failure,
                          std::span<const KnownBug> bugs, Sandbox& sandbox,
                          const Testbed& testbed) {
  const Evidence found = evidence_of(test_case, failure);
  const auto is_it = [&](const reports::KnownCase& listed) {
    return is_same_failure(listed.evidence, found) &&
           (!found.frames.empty() ||
            has_same_culprits(sandbox, testbed, test_case, listed.evidence));
  };
  const auto bug = std::ranges::find_if(
      bugs, [&](const KnownBug& one) { return std::ranges::any_of(one.cases, is_it); });
  return bug == bugs.end() ? nullptr : &*bug;
}

Rechecked recheck(const Testbed& testbed, const fs::path& case_file,
                  std::span<const KnownBug> bugs) {
  const corpus::Case test_case = corpus::load_case(case_file);
  Sandbox sandbox(testbed);
  for (int i = 0; i < kPassesToBeFixed; ++i) {
    const oracles::Verdict verdict = sandbox.judge(test_case);
    if (verdict.failure && lacks_resources(*verdict.failure)) return {};
    unless_invalid(verdict, case_file);
    if (verdict.failure &&
        recognize(test_case, *verdict.failure, bugs, sandbox, testbed) == nullptr) {
      return {.changed = {{.text = corpus::print_case(test_case),
                           .failure = *verdict.failure,
                           .script = verdict.script}}};
    }
    if (verdict.failure || verdict.declined > 0 || !verdict.is_conclusive()) return {};
  }
  return {.fixed = true};
}

}  // namespace fissure::fuzz
