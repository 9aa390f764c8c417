#include "fuzz/campaign/reduce_file.h"

#include "case_format/body.h"
#include "compiler/check.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/sandbox.h"
#include "fuzz/reducer/reducer.h"
#include "reports/files.h"
#include "reports/folder.h"
#include "reports/own_files.h"
#include "reports/phrases.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;
using reports::counted;

// A large case may take minutes and gigabytes, so it is run only if no small copy of it fails.
reports::Suspect first_failure(const Testbed& testbed, const corpus::Case& test_case,
                               const fs::path& path, const TriageSettings& settings) {
  Sandbox sandbox(testbed);
  oracles::Verdict verdict;
  const auto fails = [&](const corpus::Case& smaller) {
    verdict = unless_invalid(sandbox.judge(smaller), path);
    return verdict.failure.has_value();
  };
  try {
    settings.on_step("trying small sizes");
    const std::optional<corpus::Case> small = fail_at_small_sizes(
        test_case, fails,
        {.interrupted = [&, end = now() + std::min(settings.seconds, testbed.deadline - now()) /
                                              2] { return stop_requested() || now() > end; }});
    settings.on_step("running the case");
    if (!small && !fails(test_case)) {
      refuse("{}: the case {}, so there is nothing to reduce", path.string(),
             verdict.is_conclusive() ? "passes"
                                     : "can't be judged: " + reports::why_unjudged(verdict));
    }
    return {.text = corpus::print_case(small.value_or(test_case)),
            .failure = *verdict.failure,
            .script = verdict.script};
  } catch (const Stopped&) {
    if (stop_requested()) throw;
    refuse("{}: the case was not seen to fail within --time", path.string());
  }
}

}  // namespace

reports::Finding reduce_file(Testbed testbed, const fs::path& path, const fs::path& out,
                             TriageSettings settings, std::FILE* log_file) {
  const corpus::Case test_case = corpus::load_case(path);
  reports::require_room_for_finding(out);
  Log log(log_file);
  log.line(fmt::format("Reducing {} against {}", counted(corpus::op_count(test_case), "op"),
                       reports::subject(testbed.environment)));
  std::string step;
  settings.on_step = [&](std::string next) { step = std::move(next); };
  testbed.on_wait = [&, start = now()] {
    log.status([&] { return fmt::format("{}  {}", reports::duration(now() - start), step); });
  };

  // A finding may be reduced further where it lies, and then keeps its original.
  std::error_code missing;
  const bool in_place =
      fs::equivalent(path, out / "case.fusion", missing) && fs::exists(out / "original.fusion");
  const fs::path source = in_place ? out / "original.fusion" : path;
  const std::string original =
      fs::is_regular_file(source) ? reports::read_file(source) : corpus::print_case(test_case);

  Triaged triaged = triage(testbed, first_failure(testbed, test_case, path, settings), settings);
  reports::Finding& finding = triaged.finding;
  finding.original = original;
  reports::write_finding(finding, out);

  log.line(
      fmt::format("\n{}\n{}\n", reports::excerpt_of(finding.reduced), describe(finding.failure)));
  for (const auto& [name, value] : reports::facts_of(finding))
    log.line(fmt::format("{}: {}", name, value));
  reports::OwnFiles others(out / "others");
  for (const reports::Suspect& other : triaged.others) {
    const std::string symptom = reports::symptom_of(other.failure);
    const std::string name = reports::file_name_for(symptom) + ".fusion";
    others.write(name, other.text);
    log.line(fmt::format("Also met: {}, kept as {}", symptom, (out / "others" / name).string()));
  }
  log.line(fmt::format("Wrote {}: {}", out.string(), reports::headline(finding)));
  return finding;
}

}  // namespace fissure::fuzz
