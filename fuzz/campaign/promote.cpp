#include "fuzz/campaign/promote.h"

#include <algorithm>

#include "compiler/check.h"
#include "fuzz/campaign/known_bugs.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/source.h"
#include "fuzz/campaign/triage.h"
#include "fuzz/triage/evidence.h"
#include "fuzz/triage/form.h"
#include "reports/files.h"
#include "reports/folder.h"
#include "reports/formats.h"
#include "reports/known_bugs_edits.h"
#include "reports/phrases.h"
#include "reports/title.h"
#include "reports/trigger_words.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;
using reports::evidence_file_of;
using reports::KnownBug;
using reports::KnownCase;

constexpr std::string_view kRegressions = "corpus/regressions";

/// A reduced case, from a finding's folder.
struct Found {
  Found(const fs::path& folder, const std::string& link)
      : signature(reports::signature_in(folder)),
        test_case(corpus::load_case(folder / "case.fusion")) {
    test_case.comment = fmt::format("Found as {}\n{}", signature, link);
    const fs::path file = evidence_file_of(folder / "case.fusion");
    if (fs::exists(folder / "repro.py")) script = reports::read_file(folder / "repro.py");
    if (fs::exists(file)) stored = reports::load_evidence(file);
    // Someone may have edited the case.
    if (stored.evidence.form != form_of(test_case)) stored = {{.form = form_of(test_case)}};
  }
  std::string signature;
  corpus::Case test_case;
  reports::StoredEvidence stored;
  std::string script;
};

// Another compiler's bug is filed with a script that needs only that compiler.
void keep_script(fs::path case_file, const std::string& script) {
  if (!script.empty() && !fs::exists(case_file.replace_extension(".py")))
    reports::write_file(case_file, script);
}

bool needs_earlier_cases(const fs::path& folder) {
  return fs::exists(folder / "before") && !files_under(folder / "before").empty();
}

bool holds(const fs::path& path, const corpus::Case& test_case) {
  corpus::Case existing = corpus::load_case(path);
  existing.comment = test_case.comment;
  return corpus::print_case(existing) == corpus::print_case(test_case);
}

// Two bugs may have one signature, so a name that Fissure chose gets a number if it is taken.
fs::path keep(const corpus::Case& test_case, const fs::path& into, std::string name,
              bool is_chosen) {
  if (name.ends_with(".fusion")) name = fs::path(name).replace_extension();
  fs::path path = into / (name + ".fusion");
  for (int number = 2; fs::exists(path) && !holds(path, test_case); ++number) {
    if (is_chosen) refuse("{}: another case has this name; give another --name", path.string());
    path = into / fmt::format("{}-{}.fusion", name, number);
  }
  if (!fs::exists(path)) reports::write_file(path, corpus::print_case(test_case));
  return path;
}

fs::path keep(const Found& found, const fs::path& into, const std::string& name) {
  return keep(found.test_case, into, name.empty() ? reports::file_name_for(found.signature) : name,
              !name.empty());
}

template <typename Holds>
std::optional<std::size_t> position_of(const std::vector<KnownBug>& bugs, Holds is_it) {
  const auto bug = std::ranges::find_if(bugs, [&](const KnownBug& one) {
    return std::ranges::any_of(one.cases,
                               [&](const KnownCase& listed) { return is_it(one, listed); });
  });
  return bug == bugs.end() ? std::nullopt : std::optional<std::size_t>(bug - bugs.begin());
}

std::optional<std::size_t> bug_with_file(const fs::path& path, const std::vector<KnownBug>& bugs,
                                         const fs::path& file) {
  return position_of(bugs, [&](const KnownBug& /*bug*/, const KnownCase& listed) {
    std::error_code missing;
    return fs::equivalent(path, beside(file, listed.path), missing);
  });
}

std::optional<std::size_t> bug_with_cause(const Found& found, const std::vector<KnownBug>& bugs) {
  return position_of(bugs, [&](const KnownBug& /*bug*/, const KnownCase& listed) {
    const reports::Evidence& evidence = found.stored.evidence;
    return evidence.kind.empty() ? listed.evidence.form == evidence.form
                                 : has_same_cause(listed.evidence, evidence);
  });
}

fs::path regressions_for(const Promotion& promotion) {
  if (!promotion.into.empty()) return promotion.into;
  if (!fs::is_directory(kRegressions))
    refuse("there is no {} here; run this in a checkout, or give --into", kRegressions);
  return kRegressions;
}

// Each of its cases becomes a regression case. Those beside the list stay, for whoever needs them.
fs::path take_off_the_list(std::size_t position, const KnownBug& bug, const fs::path& file,
                           const fs::path& into, const std::string& name) {
  std::vector<fs::path> kept;
  for (const KnownCase& listed : bug.cases) {
    const bool is_named = kept.empty() && !name.empty();
    kept.push_back(keep(corpus::load_case(beside(file, listed.path)), into,
                        is_named ? name : fs::path(listed.path).stem().string(), is_named));
  }
  reports::write_file(file, reports::without_known_bug(reports::read_file(file), position));
  return kept.front();
}

fs::path keep_as_regression(const Promotion& promotion, const fs::path& folder) {
  const Found found(folder, promotion.link);
  const fs::path into = regressions_for(promotion);
  const fs::path file = promotion.fixed ? promotion.known_bugs : into / "../known-bugs.json";
  std::vector<KnownBug> bugs;
  if (promotion.fixed || fs::exists(file)) bugs = read_known_bugs(file);
  const std::optional<std::size_t> bug = bug_with_cause(found, bugs);
  if (!bug && promotion.fixed)
    refuse("{}: no bug there has the cause of this finding", file.string());
  fs::path path = keep(found, into, promotion.name);
  if (bug) take_off_the_list(*bug, bugs[*bug], file, into, "");
  return path;
}

std::optional<std::size_t> bug_to_join(const Promotion& promotion, const Found& found,
                                       const std::vector<KnownBug>& bugs) {
  if (!promotion.same_as.empty()) {
    const fs::path& file = promotion.known_bugs;
    if (const auto bug = bug_with_file(promotion.same_as, bugs, file)) return bug;
    if (const auto bug = bug_with_file(beside(file, promotion.same_as), bugs, file)) return bug;
    refuse("{}: no bug there has the case {}", file.string(), promotion.same_as.string());
  }
  const auto has_link = [&](const KnownBug& bug, const KnownCase& /*listed*/) {
    return !bug.link.empty() && bug.link == promotion.link;
  };
  if (const auto bug = position_of(bugs, has_link)) return bug;
  const std::optional<std::size_t> bug = bug_with_cause(found, bugs);
  // Whoever gives another link knows better.
  return bug && (bugs[*bug].link.empty() || promotion.link.empty() ||
                 bugs[*bug].cases[0].evidence.form == found.stored.evidence.form)
             ? bug
             : std::nullopt;
}

fs::path list_as_known(const Promotion& promotion, const fs::path& folder) {
  const fs::path& file = promotion.known_bugs;
  std::vector<KnownBug> bugs;
  if (fs::exists(file)) bugs = read_known_bugs(file);
  std::string list = fs::exists(file) ? reports::as_version_2(reports::read_file(file))
                                      : std::string(reports::kNoKnownBugs);
  std::vector<Found> cases = {Found(folder, promotion.link)};
  std::error_code none;
  for (const fs::path& variant :
       std::set<fs::path>(fs::directory_iterator(folder / "variants", none), {})) {
    if (!fs::exists(evidence_file_of(variant / "case.fusion")) || needs_earlier_cases(variant))
      continue;
    // Failures that wait for triage share a folder without evidence of one cause.
    if (Found more(variant, promotion.link); more.stored.evidence.trigger.is_learned())
      cases.push_back(std::move(more));
  }

  std::optional<std::size_t> bug = bug_to_join(promotion, cases.front(), bugs);
  std::vector<KnownCase> listed = bug ? bugs[*bug].cases : std::vector<KnownCase>();
  const fs::path into = promotion.into.empty() ? file.parent_path() : promotion.into;
  fs::path first;
  for (const Found& found : cases) {
    const auto same = std::ranges::find_if(listed, [&](const KnownCase& one) {
      return one.evidence.form == found.stored.evidence.form;
    });
    const bool is_named = first.empty() && !promotion.name.empty();
    const fs::path path = same != listed.end() && !is_named ? beside(file, same->path)
                          : first.empty()                   ? keep(found, into, promotion.name)
                                          : keep(found.test_case, into, first.stem(), false);
    if (first.empty()) first = path;
    // Evidence is recorded once: a later build may have a broader bug.
    const bool has_evidence =
        same != listed.end() && !is_named && same->evidence.trigger.is_learned();
    if (!has_evidence && !found.stored.evidence.kind.empty())
      reports::write_file(evidence_file_of(path), reports::print_evidence(found.stored));
    const std::string& release = found.stored.release;
    if (!release.empty() && !release.starts_with("fissure ")) keep_script(path, found.script);
    const std::string name = fs::relative(path, fs::absolute(file).parent_path());
    if (!bug) list = reports::with_known_bug(list, {found.signature, promotion.link, {{name}}});
    bug = bug.value_or(bugs.size());
    list = reports::with_item(list, *bug, "cases", name);
    if (!release.empty()) list = reports::with_item(list, *bug, "fails_in", release);
  }
  if (!promotion.link.empty()) list = reports::with_link(list, *bug, promotion.link);
  reports::write_file(file, list);
  return first;
}

// Nothing, with the reason in `why_not`, unless the case fails as it is listed.
std::optional<reports::Finding> learn_cause(const Testbed& testbed, const corpus::Case& test_case,
                                            const oracles::Verdict& verdict,
                                            const KnownCase& listed, double seconds,
                                            std::string& why_not) {
  if (!verdict.failure) {
    why_not = verdict.is_conclusive() ? "it passes" : reports::why_unjudged(verdict);
  } else if (!is_same_failure(listed.evidence, evidence_of(test_case, *verdict.failure))) {
    why_not = "it now fails as " + reports::symptom_of(*verdict.failure);
  } else {
    const reports::Suspect suspect{.text = corpus::print_case(test_case),
                                   .failure = *verdict.failure};
    Triaged triaged = triage(testbed, suspect, {.seconds = seconds, .reduces = false});
    if (triaged.cut_short) throw Stopped();
    if (triaged.finding.evidence.trigger.is_learned()) return std::move(triaged.finding);
    why_not = triaged.finding.flaky() ? "it is flaky" : "--time is too short";
  }
  return std::nullopt;
}

// Whether the case has evidence now.
bool record_cause(const Testbed& testbed, const fs::path& path, const oracles::Verdict& verdict,
                  const KnownCase& listed, double seconds, Log& log) {
  std::string why_not;
  const std::optional<reports::Finding> finding =
      learn_cause(testbed, corpus::load_case(path), verdict, listed, seconds, why_not);
  if (!finding) {
    log.line(fmt::format("{}: left as it is, since {}", listed.path, why_not));
    return false;
  }
  reports::write_file(
      evidence_file_of(path),
      reports::print_evidence({finding->evidence, reports::release_of(testbed.environment),
                               reports::platform_of(testbed.environment),
                               testbed.environment.vectors}));
  log.line(fmt::format("{}: {}", listed.path, reports::title_of(*finding)));
  log.line("  " + reports::trigger_sentence(finding->evidence.trigger));
  for (const auto& [name, value] : reports::clues_of(*finding))
    log.line(fmt::format("  {}: {}", name, value));
  return true;
}

}  // namespace

fs::path promote(const Promotion& promotion) {
  const fs::path& file = promotion.known_bugs;
  const bool is_file = fs::is_regular_file(promotion.finding);
  if (promotion.fixed && is_file) {
    const std::vector<KnownBug> bugs = read_known_bugs(file);
    if (const auto bug = bug_with_file(promotion.finding, bugs, file))
      return take_off_the_list(*bug, bugs[*bug], file, regressions_for(promotion), promotion.name);
  }
  const fs::path folder = is_file ? promotion.finding.parent_path() : promotion.finding;
  if (needs_earlier_cases(folder)) {
    refuse(
        "{}: this fails only after the cases in before/, so its case alone would pass; keep the "
        "folder, and run its replay.sh",
        folder.string());
  }
  return file.empty() || promotion.fixed ? keep_as_regression(promotion, folder)
                                         : list_as_known(promotion, folder);
}

int relist(const Testbed& testbed, const Relisting& relisting) {
  const fs::path& file = relisting.known_bugs;
  const std::vector<KnownBug> bugs = read_known_bugs(file);
  const std::string platform = reports::platform_of(testbed.environment);
  for (const KnownBug& bug : bugs) {
    const auto is_here = [&](const KnownCase& listed) {
      return listed.seen_on.empty() || listed.seen_on == platform;
    };
    if (std::ranges::none_of(bug.cases, is_here)) {
      refuse("{}: {} is a bug of {}, and this would run {}; give that --target and --device",
             file.string(), bug.name(), bug.cases.front().seen_on, platform);
    }
  }
  Log log(relisting.log);
  const std::string release = reports::release_of(testbed.environment);
  Sandbox sandbox(testbed);
  int left = 0;
  for (std::size_t bug = 0; bug < bugs.size(); ++bug) {
    bool fails = false;
    bool passes = true;
    for (const KnownCase& listed : bugs[bug].cases) {
      const fs::path path = beside(file, listed.path);
      const oracles::Verdict verdict = unless_invalid(sandbox.judge(corpus::load_case(path)), path);
      passes = passes && reports::can_show_fix(testbed.environment, listed) && !verdict.failure &&
               verdict.declined == 0 && verdict.is_conclusive();
      // Another release may word the same error otherwise.
      const std::string& kind = listed.evidence.kind;
      if (verdict.failure && (kind.empty() || kind == kind_of(*verdict.failure))) {
        fails = true;
        if (!testbed.is_own_compiler()) keep_script(path, verdict.script);
      }
      if (!listed.evidence.trigger.is_learned() &&
          !record_cause(testbed, path, verdict, listed, relisting.seconds, log))
        ++left;
    }
    log.line(fmt::format("{}: {} in {}", bugs[bug].name(),
                         fails    ? "fails"
                         : passes ? "passes"
                                  : "neither passes nor fails as listed",
                         release));
    if (!fails && !passes) continue;
    reports::write_file(file, reports::with_item(reports::as_version_2(reports::read_file(file)),
                                                 bug, fails ? "fails_in" : "passes_in", release));
  }
  return left;
}

}  // namespace fissure::fuzz
