#include "fuzz/campaign/known_bugs.h"

#include <algorithm>

#include "compiler/check.h"
#include "fuzz/campaign/sandbox.h"
#include "fuzz/campaign/source.h"
#include "reports/files.h"
#include "reports/folder.h"
#include "reports/formats.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;

// So that a flaky bug is seldom called fixed.
constexpr int kPassesToBeFixed = 3;

bool is_fixed(Sandbox& sandbox, const fs::path& path) {
  const corpus::Case test_case = corpus::load_case(path);
  for (int i = 0; i < kPassesToBeFixed; ++i) {
    const oracles::Verdict verdict = unless_invalid(sandbox.judge(test_case), path);
    if (verdict.failure || verdict.declined > 0 || !verdict.is_conclusive()) return false;
  }
  return true;
}

}  // namespace

fs::path case_of(const reports::KnownBug& bug, const fs::path& file) {
  return file.parent_path() / bug.case_path;
}

std::vector<reports::KnownBug> check_known_bugs(const Rig& rig, const fs::path& file) {
  std::vector<reports::KnownBug> bugs = reports::load_known_bugs(file);
  Sandbox sandbox(rig);
  for (reports::KnownBug& bug : bugs) bug.fixed = is_fixed(sandbox, case_of(bug, file));
  return bugs;
}

fs::path promote(const Promotion& promotion) {
  const fs::path folder =
      is_case_file(promotion.finding) ? promotion.finding.parent_path() : promotion.finding;
  const std::string signature = reports::signature_in(folder);
  if (fs::exists(folder / "before") && !files_under(folder / "before").empty()) {
    refuse(
        "{}: this fails only after the cases in before/, so its case alone would pass; keep the "
        "folder, and replay it as report.md says",
        folder.string());
  }
  corpus::Case test_case = corpus::load_case(folder / "case.fusion");
  test_case.comment = fmt::format("Found as {}\n{}", signature, promotion.link);

  const fs::path& file = promotion.known_bugs;
  std::vector<reports::KnownBug> bugs;
  if (!file.empty() && fs::exists(file)) bugs = reports::load_known_bugs(file);

  fs::path into = promotion.into;
  if (into.empty()) into = file.empty() ? "corpus/regressions" : file.parent_path();
  if (promotion.into.empty() && file.empty() && !fs::is_directory(into)) {
    refuse("there is no {} here; run this in a checkout, or give --into", into.string());
  }
  fs::path path =
      into / (promotion.name.empty() ? reports::file_name_for(signature) : promotion.name);
  if (!is_case_file(path)) path += ".fusion";
  const std::string text = corpus::print_case(test_case);
  if (fs::exists(path)) {
    corpus::Case existing = corpus::load_case(path);
    existing.comment = test_case.comment;
    if (corpus::print_case(existing) != text) {
      refuse("{}: another case has this name; give --name", path.string());
    }
  } else {
    reports::write_file(path, text);
  }
  if (file.empty()) return path;

  const std::string case_path = fs::relative(path, fs::absolute(file).parent_path());
  auto listed = std::ranges::find_if(bugs, [&](const reports::KnownBug& bug) {
    return bug.signature == signature && fs::path(bug.case_path).lexically_normal() == case_path;
  });
  if (listed == bugs.end()) listed = bugs.insert(listed, {signature, "", case_path});
  if (!promotion.link.empty()) listed->link = promotion.link;
  reports::write_file(file, reports::print_known_bugs(bugs));
  return path;
}

}  // namespace fissure::fuzz
