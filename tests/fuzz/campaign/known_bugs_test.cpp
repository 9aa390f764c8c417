// A failure is known only on evidence that it has a listed bug's cause.
#include "fuzz/campaign/known_bugs.h"

#include "fuzz/campaign/promote.h"
#include "fuzz/campaign/replay.h"
#include "fuzz/triage/grouping.h"
#include "reports/formats.h"
#include "tests/fuzz/campaign/fake.h"

namespace fissure::fuzz {
namespace {

using reports::read_file;
using reports::Status;
using reports::write_file;
using testing::HasSubstr;

class Known : public CampaignTest {
 protected:
  /// Lists the bug of `exp`, and gives its case.
  fs::path list(const Failure& failure = kWrongValue) {
    write_cases(6, {{1, "exp"}, {2, "exp"}, {4, "cos"}});
    fail_on(Op::Exp, failure);
    finding = settings.out / run().findings.at(0).dir;
    settings.known_bugs = folder / "known" / "bugs.json";
    return promote({.finding = finding, .known_bugs = settings.known_bugs, .link = "https://x/1"});
  }

  reports::Summary next_night() {
    settings.out += "+";
    return run();
  }

  Replayed replay_with_list(const fs::path& path) {
    return replay(testbed,
                  {.paths = {path}, .known_bugs = settings.known_bugs, .log = settings.log});
  }

  void write_list(int version, std::string_view members) {
    settings.known_bugs = folder / "bugs.json";
    write_file(
        settings.known_bugs,
        fmt::format(R"({{"version": {}, "bugs": [{{"signature": "wrong-result: exp", {}}}]}})",
                    version, members));
  }

  fs::path finding;
};

TEST_F(Known, FailsNoRunAndIsReportedOnceFixed) {
  const fs::path kept = list();
  reports::Summary summary = next_night();
  EXPECT_EQ(summary.new_findings(), 0);
  EXPECT_EQ(summary.findings.at(0).known.value().link, "https://x/1");
  EXPECT_EQ(replay_with_list(kept).known, 1);

  behaviour = {};
  fail_on(Op::Cos, kWrongValue);
  summary = next_night();
  EXPECT_EQ(summary.new_findings(), 1);
  EXPECT_EQ(summary.fixed.at(0).signature, "wrong-result: exp");
}

TEST_F(Known, IsNotFixedByPassingOnAnotherDevice) {
  const fs::path kept = list();
  behaviour = {};
  testbed.environment.device = "cpu";
  replay_with_list(kept);
  EXPECT_THAT(logged(), HasSubstr("but it is a known bug of fissure on sim"));
  EXPECT_TRUE(next_night().fixed.empty());
  EXPECT_THAT(refusal_of([&] {
                relist(testbed, {.known_bugs = settings.known_bugs, .log = settings.log});
              }),
              HasSubstr("is a bug of fissure on sim"));

  testbed.environment.device = "sim";
  replay_with_list(kept);
  EXPECT_THAT(logged(), HasSubstr("a known bug that is fixed"));
}

TEST_F(Known, IsNotFixedByPassingWithOtherVectorInstructions) {
  testbed.environment.vectors = "AVX512";
  const fs::path kept = list();
  behaviour = {};
  testbed.environment.vectors = "AVX2";
  replay_with_list(kept);
  EXPECT_THAT(logged(), HasSubstr("but it is a known bug of fissure on sim with AVX512"));
  EXPECT_TRUE(next_night().fixed.empty());
  relist(testbed, {.known_bugs = settings.known_bugs, .log = settings.log});
  EXPECT_THAT(logged(), HasSubstr("neither passes nor fails as listed"));

  testbed.environment.vectors = "AVX512";
  replay_with_list(kept);
  EXPECT_THAT(logged(), HasSubstr("a known bug that is fixed"));
}

TEST_F(Known, ABroadRegressionDoesNotInheritItsStatus) {
  list();
  behaviour.judge = [](auto&) { return kWrongValue; };
  EXPECT_EQ(next_night().new_findings(), 1);
}

TEST_F(Known, ABugThatNeedsMoreIsNewAndResemblesIt) {
  list();
  write_file(
      case_file(0),
      "fissure 1\nx = input f32[2]\ny = exp(x)\noutput y\ncall\nx = [2] offset=1 values(1)\nend\n");
  for (const int number : {1, 2}) write_file(case_file(number), case_text(number));
  // Tonight the listed bug shows only on the rank of its own case, and another on offsets.
  behaviour.judge = [](const Case& test_case) -> std::optional<Failure> {
    if (!has(test_case, Op::Exp) || test_case.calls[0].arguments.empty()) return std::nullopt;
    const auto& tensor = std::get<corpus::TensorArgument>(test_case.calls[0].arguments[0]);
    const bool is_listed = tensor.sizes.empty() && test_case.comment.starts_with("Found as");
    return tensor.offset != 0 || is_listed ? std::optional(kWrongValue) : std::nullopt;
  };
  const reports::Entry entry = next_night().findings.at(0);
  EXPECT_EQ(entry.status, Status::New);
  EXPECT_EQ(entry.resembles, "wrong-result: exp");
}

TEST_F(Known, AListedCaseThatFailsInAnotherWayIsNew) {
  const fs::path kept = list();
  on(Op::Exp, []() -> std::optional<Failure> { std::abort(); });
  EXPECT_EQ(replay_with_list(kept).failures.size(), 1);
  write_cases(6);
  const reports::Summary summary = next_night();
  EXPECT_EQ(summary.new_findings(), 1);
  EXPECT_THAT(summary.findings.at(0).finding.origin, HasSubstr(kept.filename().string()));
}

TEST_F(Known, AnErrorIsCountedWithoutTriageUntilItIsFixed) {
  const Failure error{.kind = FailureKind::InternalError, .check = "no schedule"};
  list(error);
  fail_on(Op::Cos, {.kind = FailureKind::InternalError, .check = "no index"});
  reports::Summary summary = next_night();
  ASSERT_EQ(summary.findings.size(), 2);
  EXPECT_EQ(summary.findings[0].finding.signature, "internal-error: no index");
  EXPECT_EQ(summary.findings[1].status, Status::Known);
  EXPECT_EQ(summary.findings[1].finding.hits, 2);
  EXPECT_EQ(summary.findings[1].finding.reductions, 0);

  behaviour = {};
  fail_on(Op::Cos, error);
  summary = next_night();
  EXPECT_EQ(summary.new_findings(), 1);
  EXPECT_EQ(only_finding(summary).reductions, 1);
}

TEST_F(Known, AFailureThatStillWaitsIsNeitherKnownNorNew) {
  list();
  reports::Record record = reports::load_campaign(settings.out);
  reports::Run& night = record.runs[0];
  night.findings.clear();
  night.known = read_known_bugs(settings.known_bugs);
  night.suspects = {{.text = case_text(1, "exp"), .failure = kWrongValue}};
  EXPECT_EQ(summarize(record).findings.at(0).status, Status::Undecided);
  EXPECT_THAT(summarize(record).doubts, testing::ElementsAre(HasSubstr("resume")));
  night.suspects[0].text = case_text(1, "cos");
  EXPECT_EQ(summarize(record).new_findings(), 1);
}

TEST_F(Known, OfVersion1CoversOnlyItsOwnCaseUntilItIsRelisted) {
  write_cases(1, {{0, "exp"}});
  fail_on(Op::Exp, kWrongValue);
  write_file(folder / "old.fusion",
             "fissure 1\nx = input f32[3]\ny = exp(x)\noutput y\ncall\nx = [3] values(1)\nend\n");
  write_list(1, R"("case": "old.fusion")");
  EXPECT_EQ(replay_with_list(folder / "old.fusion").known, 1);
  EXPECT_EQ(run().new_findings(), 1);
  EXPECT_THAT(logged(), HasSubstr("fissure relist"));
  EXPECT_EQ(relist(testbed, {.known_bugs = settings.known_bugs, .log = settings.log}), 0);
  EXPECT_EQ(next_night().new_findings(), 0);
}

TEST_F(Known, RelistingNotesAReleaseInWhichItPasses) {
  list();
  behaviour = {};
  testbed.environment.versions = {{"torch", "9.0+cpu"}};
  EXPECT_EQ(relist(testbed, {.known_bugs = settings.known_bugs, .log = settings.log}), 0);
  EXPECT_THAT(read_file(settings.known_bugs), HasSubstr(R"("passes_in": ["torch 9.0"])"));
}

TEST_F(Known, ItsWorkaroundIsEvidence) {
  write_cases(3, {{0, "exp"}, {1, "cos"}, {2, "tanh"}});
  behaviour.judge = [](const Case& test_case) {
    const bool fails = (has(test_case, Op::Exp) || has(test_case, Op::Cos)) &&
                       !test_case.options.disabled.contains("cse");
    return fails || has(test_case, Op::Tanh) ? std::optional(kWrongValue) : std::nullopt;
  };
  write_list(2, R"("cases": ["corpus/0000.fusion"], "workaround": {"disable": ["cse"]})");
  const reports::Summary summary = run();
  ASSERT_EQ(summary.findings.size(), 2);
  EXPECT_EQ(summary.findings[0].finding.signature, "wrong-result: tanh");
  EXPECT_EQ(summary.findings[1].finding.hits, 2);

  write_list(2, R"("cases": ["corpus/0000.fusion"], "workaround": {"disable": ["css"]})");
  EXPECT_THAT(refusal_of([&] { next_night(); }), HasSubstr("no such switch"));
}

TEST_F(Known, FindingsWithOneLinkAreOneBug) {
  list();
  promote({.finding = finding, .known_bugs = settings.known_bugs});
  fail_on(Op::Cos, kWrongValue);
  const fs::path other = next_night().findings.at(0).dir;
  promote(
      {.finding = settings.out / other, .known_bugs = settings.known_bugs, .link = "https://x/1"});
  const std::vector<reports::KnownBug> bugs = read_known_bugs(settings.known_bugs);
  ASSERT_EQ(bugs.size(), 1);
  EXPECT_EQ(bugs[0].link, "https://x/1");
  EXPECT_EQ(bugs[0].cases.size(), 2);
  EXPECT_EQ(only_finding(next_night()).hits, 3);
}

TEST_F(Known, PromotingAFixedBugTakesItOffTheList) {
  const fs::path kept = list();
  const fs::path path = promote({.finding = kept,
                                 .into = folder / "regressions",
                                 .known_bugs = settings.known_bugs,
                                 .fixed = true});
  EXPECT_EQ(read_file(path), read_file(kept));
  EXPECT_TRUE(read_known_bugs(settings.known_bugs).empty());

  promote({.finding = finding, .known_bugs = folder / "known-bugs.json"});
  promote({.finding = finding, .into = folder / "regressions"});
  EXPECT_TRUE(read_known_bugs(folder / "known-bugs.json").empty());
}

TEST(ShippedList, NoEvidenceIsLostInReading) {
  int files = 0;
  for (const fs::path& file : fs::recursive_directory_iterator("corpus")) {
    if (!file.string().ends_with(".evidence.json")) continue;
    ++files;
    EXPECT_EQ(reports::print_evidence(reports::load_evidence(file)), read_file(file)) << file;
  }
  EXPECT_GT(files, 1);
}

TEST(ShippedList, EachBugWithEvidenceWouldBeNewWithoutItsEntry) {
  const std::vector<reports::KnownBug> bugs =
      read_known_bugs("corpus/inductor-cpu/known-bugs.json");
  int compared = 0;
  for (const reports::KnownBug& bug : bugs) {
    std::vector<reports::KnownBug> others = bugs;
    std::erase_if(others, [&](const auto& other) { return other.name() == bug.name(); });
    for (const reports::KnownCase& listed : bug.cases) {
      // A case that has not been relisted has no evidence to compare.
      if (!listed.evidence.trigger.is_learned()) continue;
      ++compared;
      const reports::KnownBug* match = known_bug_of({.evidence = listed.evidence}, others);
      EXPECT_EQ(match == nullptr ? "" : match->name(), "") << listed.path;
    }
  }
  EXPECT_GT(compared, 1);
}

}  // namespace
}  // namespace fissure::fuzz
