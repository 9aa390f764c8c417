#include "fuzz/campaign/known_bugs.h"

#include <algorithm>

#include "compiler/check.h"
#include "fuzz/campaign/sandbox.h"
#include "fuzz/campaign/source.h"
#include "reports/files.h"
#include "reports/folder.h"
#include "reports/formats.h"
#include "reports/known_bugs_edits.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr int kPassesToBeFixed = 3;

}  // namespace

bool is_fixed(const Rig& rig, const fs::path& case_file) {
  const corpus::Case test_case = corpus::load_case(case_file);
  Sandbox sandbox(rig);
  for (int i = 0; i < kPassesToBeFixed; ++i) {
    const oracles::Verdict verdict = sandbox.judge(test_case);
    if (verdict.failure && lacks_resources(*verdict.failure)) return false;
    unless_invalid(verdict, case_file);
    if (verdict.failure || verdict.declined > 0 || !verdict.is_conclusive()) return false;
  }
  return true;
}

fs::path case_of(const reports::KnownBug& bug, const fs::path& file) {
  return file.parent_path() / bug.case_path;
}

std::vector<reports::KnownBug> read_known_bugs(const fs::path& file) {
  std::vector<reports::KnownBug> bugs = reports::load_known_bugs(file);
  for (const reports::KnownBug& bug : bugs) corpus::load_case(case_of(bug, file));
  return bugs;
}

fs::path promote(const Promotion& promotion) {
  const fs::path folder =
      fs::is_regular_file(promotion.finding) ? promotion.finding.parent_path() : promotion.finding;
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
  if (path.extension() != ".fusion") path += ".fusion";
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
  std::string list = fs::exists(file) ? reports::read_file(file) : reports::print_known_bugs({});
  if (listed == bugs.end()) {
    list = reports::with_known_bug(list, {signature, promotion.link, case_path});
  } else if (!promotion.link.empty()) {
    list = reports::with_link(list, listed - bugs.begin(), promotion.link);
  }
  reports::write_file(file, list);
  return path;
}

}  // namespace fissure::fuzz
