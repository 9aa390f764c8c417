#include "fuzz/campaign/reduce_file.h"

#include <utility>

#include "compiler/check.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/sandbox.h"
#include "reports/files.h"
#include "reports/folder.h"
#include "reports/phrases.h"

namespace fissure::fuzz {

namespace fs = std::filesystem;
using reports::counted;

reports::Finding reduce_file(const Rig& rig, const fs::path& path, const fs::path& out,
                             TriageSettings settings, std::FILE* log_file) {
  const corpus::Case test_case = corpus::load_case(path);
  Log log(log_file);
  int ops = test_case.fusion.op_count();
  log.line(
      fmt::format("Reducing {} against {}", counted(ops, "op"), reports::subject(rig.environment)));
  const oracles::Verdict verdict = unless_invalid(Sandbox(rig).judge(test_case), path);
  if (!verdict.failure) refuse("{}: the case passes, so there is nothing to reduce", path.string());

  // A finding may be reduced further where it lies, and then keeps its original.
  const fs::path original = out / "original.fusion";
  std::error_code missing;
  if (!fs::exists(original) || !fs::equivalent(path, out / "case.fusion", missing)) {
    reports::write_file(original, fs::is_regular_file(path) ? reports::read_file(path)
                                                            : corpus::print_case(test_case));
  }
  settings.on_progress = [&](const corpus::Case& smaller) {
    if (std::exchange(ops, smaller.fusion.op_count()) > smaller.fusion.op_count()) {
      log.live(counted(ops, "op") + " left");
    }
  };
  auto [finding, others] =
      triage(rig, {.text = corpus::print_case(test_case), .failure = *verdict.failure}, settings);
  finding.original = reports::read_file(original);
  reports::write_finding(finding, out);

  log.line(fmt::format("\n{}\n{}\n", finding.reduced, describe(finding.failure)));
  for (const auto& [name, value] : reports::facts_of(finding))
    log.line(fmt::format("{}: {}", name, value));
  for (const reports::Suspect& other : others) {
    const std::string symptom = reports::symptom_of(other.failure);
    const fs::path file = out / "others" / (reports::file_name_for(symptom) + ".fusion");
    reports::write_file(file, other.text);
    log.line(fmt::format("Also met: {}, kept as {}", symptom, file.string()));
  }
  log.line(fmt::format("Wrote {}: {}", out.string(), reports::headline(finding)));
  return finding;
}

}  // namespace fissure::fuzz
