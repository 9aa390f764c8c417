// From failures to a short list of distinct bugs, and what is done with that list.
#include "fuzz/campaign/known_bugs.h"
#include "fuzz/campaign/reduce_file.h"
#include "fuzz/campaign/replay.h"
#include "fuzz/campaign/score.h"
#include "reports/formats.h"
#include "tests/fuzz/campaign/fake.h"

namespace fissure::fuzz {
namespace {

using reports::read_file;
using testing::ElementsAre;
using testing::HasSubstr;
using Triage = CampaignTest;

std::vector<std::string> signatures(const reports::Summary& summary) {
  std::vector<std::string> all;
  all.reserve(summary.findings.size());
  for (const reports::Entry& entry : summary.findings) all.push_back(entry.finding.signature);
  return all;
}

TEST_F(Triage, AFrequentBugIsReducedSeldomAndHidesNoRareOne) {
  std::map<int, std::string> ops;
  for (int number = 0; number < 200; ++number) ops[number] = number == 170 ? "cos" : "exp";
  write_cases(200, ops);
  fail_on(Op::Exp, kWrongValue);
  fail_on(Op::Cos, kWrongValue);
  const reports::Summary summary = run();
  ASSERT_THAT(signatures(summary), ElementsAre("wrong-result: exp", "wrong-result: cos"));
  EXPECT_EQ(summary.findings[0].finding.hits, 199);
  EXPECT_LE(summary.findings[0].finding.reductions, 20);
}

TEST_F(Triage, SymptomsOfOneWrongKernelShareABucket) {
  write_cases(2, {{0, "exp"}, {1, "exp"}});
  behaviour.judge = [](const Case& test_case) -> std::optional<Failure> {
    if (!has(test_case, Op::Exp)) return std::nullopt;
    return Failure{.kind = number_of(test_case) == 0 ? FailureKind::Clobbered
                                                     : FailureKind::WrongValue};
  };
  EXPECT_THAT(signatures(run()), ElementsAre("wrong-result: exp"));
}

TEST_F(Triage, ABucketThatNeedsMoreIsAVariantOfOneThatNeedsLess) {
  write_cases(1);
  const auto write = [&](int number, std::string_view body) {
    std::ofstream(case_file(number)) << fmt::format(
        "fissure 1\nx = input f32[4, 4]\n{}\noutput y\ncall\n x = [4, 4] integers(1, 3)\nend\n",
        body);
  };
  write(0, "t = cumsum(x, axis=0)\ny = prod(t, axes=[1])");
  write(1, "y = cummax(x, axis=0)");
  behaviour.judge = [](const Case& test_case) {
    const bool fails =
        has(test_case, Op::Cummax) || (has(test_case, Op::Cumsum) && has(test_case, Op::Prod));
    return fails ? std::optional(kWrongValue) : std::nullopt;
  };
  settings.cases = 1;
  const fs::path first = settings.out / run().findings.at(0).dir;
  settings.cases = 2;
  const reports::Summary summary = run();
  ASSERT_THAT(signatures(summary), ElementsAre("wrong-result, with scan"));
  EXPECT_EQ(summary.findings[0].finding.hits, 2);
  EXPECT_FALSE(fs::exists(first));
  EXPECT_THAT(read_file(settings.out / summary.findings[0].dir / "variants" / first.filename() /
                        "case.fusion"),
              HasSubstr("cumsum("));
}

TEST_F(Triage, ABucketKeepsOneCaseForEachSetOfOps) {
  write_cases(1);
  for (int number = 0; const std::string_view op : {"prod", "prod", "max"}) {
    std::ofstream(case_file(number++)) << fmt::format(
        "fissure 1\nx = input f32[4]\ny = {}(x, axes=[0])\noutput y\ncall\n x = [4] "
        "values(1)\nend\n",
        op);
  }
  fail_on(Op::Prod, kWrongValue);
  fail_on(Op::Max, kWrongValue);
  const reports::Summary summary = run();
  ASSERT_THAT(signatures(summary), ElementsAre("wrong-result, with reduction"));
  const fs::path dir = settings.out / summary.findings[0].dir;
  EXPECT_THAT(read_file(dir / "case.fusion"), HasSubstr("max("));
  EXPECT_THAT(read_file(dir / "alike/0000.fusion"), HasSubstr("prod("));
  EXPECT_FALSE(fs::exists(dir / "alike/0001.fusion"));
  EXPECT_THAT(read_file(settings.out / "report.html"), HasSubstr("Also fails with prod"));
}

TEST_F(Triage, NamesTheSwitchThatCuresAWrongResult) {
  write_cases(1);
  const std::string culprit(switches().back().name);
  behaviour.judge = [&](const Case& test_case) {
    return test_case.options.disabled.contains(culprit) ? std::nullopt : std::optional(kWrongValue);
  };
  const reports::Finding finding = only_finding(run());
  EXPECT_THAT(finding.cures, ElementsAre(culprit));
  EXPECT_THAT(finding.signature, HasSubstr(culprit));
}

TEST_F(Triage, NarrowsAnotherTargetsBugToItsLayer) {
  write_cases(1, {{0, "exp"}});
  rig.runner.target = rig.environment.target = "other";
  settings.jobs = 12;
  behaviour.judge = [](const Case& test_case) {
    const bool fails = has(test_case, Op::Exp) && !test_case.style.contains("layer");
    return fails ? std::optional(kWrongValue) : std::nullopt;
  };
  const reports::Finding finding = only_finding(run());
  EXPECT_THAT(finding.cures, ElementsAre("inductor"));
  EXPECT_EQ(finding.ops, 1);
}

TEST_F(Triage, KeepsADifferentBugMetWhileReducing) {
  write_cases(1, {{0, "exp"}});
  behaviour.judge = [](const Case& test_case) -> std::optional<Failure> {
    if (has(test_case, Op::Exp)) return kWrongValue;
    return Failure{.kind = FailureKind::InternalError, .check = "segment: another bug"};
  };
  EXPECT_THAT(signatures(run()),
              ElementsAre("internal-error: segment: another bug", "wrong-result: exp"));
}

TEST_F(Triage, KeepsABugMetWhileReducingThoughItsSymptomIsOld) {
  write_cases(2, {{0, "cos"}, {1, "exp"}});
  fail_on(Op::Cos, kWrongValue);
  behaviour.judge = [rest = behaviour.judge](const Case& test_case) -> std::optional<Failure> {
    if (number_of(test_case) != 1) return rest(test_case);
    if (has(test_case, Op::Exp))
      return Failure{.kind = FailureKind::InternalError, .check = "a: b"};
    return kWrongValue;
  };
  settings.cases = 1;
  run();
  settings.cases = 2;
  EXPECT_THAT(signatures(run()), testing::Contains("wrong-result: plain arithmetic"));
}

TEST_F(Triage, PromotionLosesNoLinkAndNoEntry) {
  write_cases(1, {{0, "exp"}});
  fail_on(Op::Exp, kWrongValue);
  Promotion promotion{.finding = settings.out / run().findings.at(0).dir,
                      .known_bugs = folder / "bugs.json",
                      .link = "https://x/1"};
  promote(promotion);
  promotion.link.clear();
  promote(promotion);
  promotion.name = "other";
  promote(promotion);
  const std::vector<reports::KnownBug> bugs = reports::load_known_bugs(promotion.known_bugs);
  ASSERT_EQ(bugs.size(), 2);
  EXPECT_EQ(bugs[0].link, "https://x/1");
  EXPECT_EQ(bugs[1].case_path, "other.fusion");
}

TEST_F(Triage, AKnownBugFailsNoRunAndIsReportedOnceFixed) {
  write_cases(6, {{1, "exp"}, {4, "cos"}});
  fail_on(Op::Exp, kWrongValue);
  const fs::path finding = settings.out / run().findings.at(0).dir;
  settings.known_bugs = folder / "known" / "bugs.json";
  const fs::path kept =
      promote({.finding = finding, .known_bugs = settings.known_bugs, .link = "https://x/1"});

  reports::Summary summary = run();
  EXPECT_EQ(summary.new_findings(), 0);
  EXPECT_EQ(summary.findings.at(0).known.value().link, "https://x/1");
  EXPECT_EQ(
      replay(rig, {.paths = {kept}, .known_bugs = settings.known_bugs, .log = settings.log}).known,
      1);

  behaviour = {};
  fail_on(Op::Cos, kWrongValue);
  settings.out = folder / "next night";
  summary = run();
  EXPECT_EQ(summary.new_findings(), 1);
  EXPECT_EQ(summary.fixed.at(0).signature, "wrong-result: exp");
}

TEST_F(Triage, AKnownErrorIsCountedWithoutTriageUntilItIsFixed) {
  const Failure error{.kind = FailureKind::InternalError, .check = "no schedule"};
  write_cases(6, {{1, "exp"}, {2, "exp"}, {4, "cos"}});
  fail_on(Op::Exp, error);
  const fs::path finding = settings.out / run().findings.at(0).dir;
  settings.known_bugs = folder / "bugs.json";
  promote({.finding = finding, .known_bugs = settings.known_bugs});

  fail_on(Op::Cos, {.kind = FailureKind::InternalError, .check = "no index"});
  settings.out = folder / "next night";
  reports::Summary summary = run();
  ASSERT_THAT(signatures(summary),
              ElementsAre("internal-error: no index", "internal-error: no schedule"));
  EXPECT_EQ(summary.findings[0].finding.reductions, 1);
  EXPECT_TRUE(summary.findings[1].known);
  EXPECT_EQ(summary.findings[1].finding.hits, 2);
  EXPECT_EQ(summary.findings[1].finding.reductions, 0);

  behaviour = {};
  fail_on(Op::Cos, error);
  settings.out = folder / "after the fix";
  summary = run();
  EXPECT_EQ(summary.new_findings(), 1);
  EXPECT_EQ(only_finding(summary).reductions, 1);
}

TEST_F(Triage, ATargetsCrashThatNeverRecursKeepsWhatWasPrinted) {
  write_cases(3, {{1, "exp"}});
  on(Op::Exp, [crashed = folder / "crashed"]() -> std::optional<Failure> {
    if (!fs::create_directory(crashed)) return std::nullopt;
    std::fputs("the heap is corrupt", stderr);
    return Failure{.kind = FailureKind::Crash, .check = "the target's process ended"};
  });
  const reports::Summary summary = run();
  EXPECT_EQ(only_finding(summary).failures, 0);
  EXPECT_THAT(only_finding(summary).failure.message, HasSubstr("the heap is corrupt"));
}

TEST_F(Triage, PromotionOverwritesNoOtherCase) {
  write_cases(2, {{0, "exp"}, {1, "cos"}});
  fail_on(Op::Exp, kWrongValue);
  fail_on(Op::Cos, kWrongValue);
  const reports::Summary summary = run();
  const auto promote_as_bug = [&](int i) {
    return promote(
        {.finding = settings.out / summary.findings.at(i).dir, .into = folder, .name = "bug"});
  };
  EXPECT_EQ(promote_as_bug(0), folder / "bug.fusion");
  EXPECT_EQ(promote_as_bug(0), folder / "bug.fusion");
  EXPECT_THAT(refusal_of([&] { promote_as_bug(1); }), HasSubstr("another case has this name"));
  EXPECT_THAT(read_file(folder / "bug.fusion"), HasSubstr("cos("));
}

TEST_F(Triage, ShardsMergeAlikeInAnyOrderAnyNumberOfTimes) {
  write_cases(31, {{3, "exp"}, {4, "exp"}, {8, "cos"}});
  fail_on(Op::Exp, kWrongValue);
  fail_on(Op::Cos, kWrongValue);
  const auto shard = [&](int number) { return folder / fmt::format("shard {}", number); };
  settings.shards = 3;
  for (const int number : {0, 1, 2, 3}) {  // The last repeats the first.
    settings.shard = number % 3;
    settings.out = shard(number);
    run();
  }
  const reports::Summary summary =
      merge_campaigns({shard(0), shard(1), shard(2), shard(3)}, folder / "a");
  expect_each_counted_once(summary, 31);
  EXPECT_EQ(summary.findings.at(0).finding.hits, 2);

  merge_campaigns({shard(3), shard(2), shard(2)}, folder / "b");
  merge_campaigns({shard(1), folder / "b", shard(0), shard(2)}, folder / "b");
  for (const fs::path& file : fs::recursive_directory_iterator(folder / "a")) {
    if (fs::is_directory(file)) continue;
    EXPECT_EQ(read_file(file), read_file(folder / "b" / file.lexically_relative(folder / "a")))
        << file;
  }
  EXPECT_THAT(refusal_of([&] { merge_campaigns({shard(0), shard(1)}, shard(0)); }),
              HasSubstr("would overwrite"));
}

TEST_F(Triage, ReplayGoesOnAfterACrashAndABadFile) {
  write_cases(3, {{0, "exp"}});
  std::ofstream(case_file(1)) << "fissure 1\nx = inptu f32[2]\n";
  on(Op::Exp, []() -> std::optional<Failure> { std::abort(); });
  const Replayed replayed =
      replay(rig, {.paths = {settings.corpus}, .junit = folder / "j.xml", .log = settings.log});
  EXPECT_EQ(replayed.passed, 1);
  EXPECT_THAT(replayed.failures, ElementsAre(testing::Field(&Failure::kind, FailureKind::Crash)));
  EXPECT_THAT(replayed.errors, ElementsAre(HasSubstr("0001.fusion:2: ")));
  EXPECT_THAT(read_file(folder / "j.xml"), HasSubstr(R"(tests="3" failures="1" errors="1")"));
}

TEST(Bisect, SkipsABuildThatCannotTell) {
  const Replayed crashed{.failures = {{.kind = FailureKind::Crash}}};
  EXPECT_EQ(bisect_status({.passed = 1}, ""), 0);
  EXPECT_EQ(bisect_status(crashed, ""), 1);
  EXPECT_EQ(bisect_status(crashed, "crash"), 1);
  EXPECT_EQ(bisect_status(crashed, "wrong-value"), 125);
  EXPECT_EQ(bisect_status({.errors = {"no such op"}}, ""), 125);
  EXPECT_EQ(bisect_status({.unjudged = 1}, ""), 125);
}

TEST(Bisect, TakesTheWordThatSignaturesUse) {
  EXPECT_EQ(bisect_status({.failures = {{.kind = FailureKind::Clobbered}}}, "wrong-result"), 1);
  EXPECT_EQ(bisect_status({.failures = {{.kind = FailureKind::Crash}}}, "wrong-result"), 125);
}

TEST_F(Triage, ReducingAFindingWhereItLiesKeepsItsOtherCases) {
  write_cases(2, {{0, "exp"}});
  fail_on(Op::Exp, kWrongValue);
  EXPECT_EQ(reduce_file(rig, case_file(0), settings.out, {}, settings.log).ops, 1);
  reports::write_file(settings.out / "alike/0000.fusion", case_text(7));
  reduce_file(rig, settings.out / "case.fusion", settings.out, {}, settings.log);
  EXPECT_EQ(read_file(settings.out / "alike/0000.fusion"), case_text(7));
  EXPECT_EQ(read_file(settings.out / "original.fusion"), read_file(case_file(0)));
  EXPECT_THAT(refusal_of([&] { reduce_file(rig, case_file(1), settings.out, {}, settings.log); }),
              HasSubstr("the case passes"));
}

TEST_F(Triage, AScoreCreditsOnlyFailuresThatNeedTheFault) {
  rig.make_runner = [](const RunnerSettings& runner) {
    const bool shows = runner.faults == std::vector<std::string>{"shows"};
    return std::make_unique<FakeRunner>(Behaviour{[shows](const Case& test_case) {
      const bool fails = has(test_case, Op::Add) || (shows && has(test_case, Op::Mul));
      return fails ? std::optional(kWrongValue) : std::nullopt;
    }});
  };
  rig.generator = {.max_ops = 2, .ops = {Op::Add, Op::Mul}};
  const auto score = [&](const std::string& fault, double seconds) {
    return score_faults(rig, {.faults = {fault}, .seeds = 2, .seconds = seconds, .jobs = 2},
                        [](auto&) {})[0];
  };
  EXPECT_EQ(score("shows", 60).found(), 2);
  EXPECT_EQ(score("hides", 0.3).found(), 0);
}

}  // namespace
}  // namespace fissure::fuzz
