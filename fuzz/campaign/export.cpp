#include "fuzz/campaign/export.h"

#include <algorithm>

#include "case_format/speed_limit.h"
#include "compiler/check.h"
#include "fuzz/campaign/inspector.h"
#include "fuzz/campaign/known_bugs.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/replay.h"
#include "reports/files.h"
#include "reports/phrases.h"
#include "reports/python_repro.h"
#include "reports/test_suite.h"

namespace fissure::fuzz {
namespace {

namespace fs = std::filesystem;

class Exporter {
 public:
  Exporter(const Testbed& testbed, const ExportSettings& settings)
      : testbed_(testbed), settings_(settings), sandbox_(testbed) {}

  reports::ExportedTest test_of(const fs::path& file) {
    const bool is_finding = file.filename() == "case.fusion";
    reports::ExportedTest test{
        .name = is_finding ? fs::absolute(file).parent_path().filename() : file.stem(),
        .test_case = corpus::load_case(file)};
    const oracles::Verdict verdict = unless_invalid(sandbox_.judge(test.test_case), file);
    if (verdict.failure) {
      const reports::KnownBug* bug =
          recognize(test.test_case, *verdict.failure, known_beside(file), sandbox_, testbed_);
      if (bug != nullptr) test.known_as = bug->link.empty() ? bug->signature : bug->link;
      fails_ += bug == nullptr ? 1 : 0;
    } else if (!verdict.is_conclusive()) {
      test.skipped_as = reports::why_unjudged(verdict);
      return test;
    }
    if (corpus::is_timed(test.test_case)) {
      test.script = verdict.script;
    } else if (testbed_.is_own_compiler()) {
      test.script = reports::python_repro(test.test_case, testbed_.runner.faults,
                                          testbed_.environment.device);
    } else {
      test.script = verdict.failure ? verdict.script
                                    : Inspector(sandbox_).with_expected_values(verdict.script);
    }
    return test;
  }

  [[nodiscard]] int fails() const { return fails_; }

 private:
  const std::vector<reports::KnownBug>& known_beside(const fs::path& file) {
    const bool is_given = !settings_.known_bugs.empty();
    const fs::path list = is_given ? settings_.known_bugs : beside(file, "known-bugs.json");
    if (!lists_.contains(list) && (is_given || fs::exists(list)))
      lists_[list] = read_known_bugs(list);
    return lists_[list];
  }

  const Testbed& testbed_;
  const ExportSettings& settings_;
  Sandbox sandbox_;
  std::map<fs::path, std::vector<reports::KnownBug>> lists_;
  int fails_ = 0;  // And are not known.
};

}  // namespace

void export_tests(const Testbed& testbed, const ExportSettings& settings) {
  const fs::path& out = settings.out;
  const bool is_cpp = out.extension() == ".cpp" || out.extension() == ".cc";
  if (!is_cpp && out.extension() != ".py")
    refuse("{}: give a name that ends in .py for pytest, or in .cpp for GoogleTest", out.string());
  if (is_cpp && !testbed.is_own_compiler())
    refuse("the target {} is called from Python; give a name that ends in .py",
           testbed.runner.target);
  if (fs::exists(out) && !reports::is_exported(reports::read_file(out)))
    refuse("{}: this would be overwritten; give another --out", out.string());

  std::vector<fs::path> files = case_files(settings.paths);
  // Of a finding, only the reduced case is a test.
  std::erase_if(files, [&](const fs::path& file) {
    const fs::path folder = file.parent_path();
    const bool is_in_finding =
        fs::exists(folder / "signature.txt") || fs::exists(folder / "../signature.txt");
    return is_in_finding && file.filename() != "case.fusion" &&
           std::ranges::count(settings.paths, file) == 0;
  });
  Exporter exporter(testbed, settings);
  Log log(settings.log);
  std::vector<reports::ExportedTest> tests;
  for (const fs::path& file : files) {
    log.status([&] { return file.string(); });
    tests.push_back(exporter.test_of(file));
  }
  reports::write_file(out, is_cpp ? reports::googletest_file(tests, testbed.environment)
                                  : reports::pytest_file(tests, testbed.timeout));
  const auto having = [&](std::string reports::ExportedTest::* reason) {
    return std::ranges::count_if(tests, [&](auto& test) { return !(test.*reason).empty(); });
  };
  log.line(fmt::format("Wrote {}: {}, of which {} known, {} failing and {} skipped", out.string(),
                       reports::counted(std::ssize(tests), "test"),
                       having(&reports::ExportedTest::known_as), exporter.fails(),
                       having(&reports::ExportedTest::skipped_as)));
}

}  // namespace fissure::fuzz
