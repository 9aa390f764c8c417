// From failures to a short list of distinct bugs.
#include "fuzz/campaign/promote.h"
#include "fuzz/campaign/reduce_file.h"
#include "fuzz/campaign/replay.h"
#include "fuzz/campaign/score.h"
#include "fuzz/triage/comparison.h"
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

TEST_F(Triage, AFrequentBugHidesNoRareOne) {
  std::map<int, std::string> ops;
  for (int number = 0; number < 20; ++number) ops[number] = number == 17 ? "cos" : "exp";
  write_cases(20, ops);
  fail_on(Op::Exp, kWrongValue);
  fail_on(Op::Cos, kWrongValue);
  const reports::Summary summary = run();
  ASSERT_THAT(signatures(summary), ElementsAre("wrong-result: exp", "wrong-result: cos"));
  EXPECT_EQ(summary.findings[0].finding.hits, 19);
}

TEST_F(Triage, SymptomsOfOneWrongKernelAreOneFinding) {
  write_cases(2, {{0, "exp"}, {1, "exp"}});
  behaviour.judge = [](const Case& test_case) -> std::optional<Failure> {
    if (!has(test_case, Op::Exp)) return std::nullopt;
    return Failure{.kind = number_of(test_case) == 0 ? FailureKind::Clobbered
                                                     : FailureKind::WrongValue};
  };
  EXPECT_THAT(signatures(run()), ElementsAre("wrong-result: exp"));
}

std::string case_with(std::string_view body, std::string_view layout = "") {
  return fmt::format(
      "fissure 1\nx = input f32[?, ?]\n{}\noutput y\ncall\n x = [4, 4] {} integers(1, 3)\nend\n",
      body, layout);
}

bool has_offset(const Case& test_case) {
  return std::ranges::any_of(test_case.calls.at(0).arguments, [](auto& argument) {
    return std::get<corpus::TensorArgument>(argument).offset != 0;
  });
}

TEST_F(Triage, BugsOfTwoReductionsAreTwoFindings) {
  write_cases(2);
  std::ofstream(case_file(0)) << case_with("y = prod(x, axes=[0])");
  std::ofstream(case_file(1)) << case_with("y = max(x, axes=[0])");
  fail_on(Op::Prod, kWrongValue);
  fail_on(Op::Max, kWrongValue);
  EXPECT_THAT(signatures(run()), ElementsAre("wrong-result: max", "wrong-result: prod"));
}

TEST_F(Triage, ABugOfEveryScanIsOneFinding) {
  write_cases(2);
  std::ofstream(case_file(0)) << case_with("y = cummin(x, axis=0)");
  std::ofstream(case_file(1)) << case_with("y = cumprod(x, axis=1)");
  for (const Op op : {Op::Cumsum, Op::Cumprod, Op::Cummax, Op::Cummin}) fail_on(op, kWrongValue);
  const reports::Summary summary = run();
  EXPECT_THAT(signatures(summary), ElementsAre("wrong-result: scan"));
  EXPECT_THAT(read_file(settings.out / summary.findings[0].dir / "report.md"),
              HasSubstr("It needs a scan"));
}

TEST_F(Triage, ACaseWithTwoBugsGivesBoth) {
  write_cases(1);
  std::ofstream(case_file(0)) << case_with("t = exp(x)\ny = cos(t)");
  fail_on(Op::Exp, kWrongValue);
  fail_on(Op::Cos, kWrongValue);
  EXPECT_THAT(signatures(run()), ElementsAre("wrong-result: cos", "wrong-result: exp"));
}

TEST_F(Triage, ABugIsNotLostWhenItsReductionMeetsASimplerOne) {
  write_cases(1);
  std::ofstream(case_file(0)) << case_with("y = exp(x)", "offset=1");
  behaviour.judge = [](const Case& test_case) {
    const bool returns_input = test_case.fusion.op_count() == 0;
    return returns_input || has_offset(test_case) ? std::optional(kWrongValue) : std::nullopt;
  };
  EXPECT_THAT(signatures(run()), ElementsAre("wrong-result: offset", "wrong-result: output:input"));
}

TEST_F(Triage, FewerCasesWithTheTriggerOfAFrequentBugAreRun) {
  testbed.generator = {.ops = {Op::Exp, Op::Sin}, .dtypes = {DType::F32}};
  settings.max_ops = 2;
  settings.cases = 16;
  fail_on(Op::Exp, kWrongValue);
  EXPECT_EQ(run().tally.passed_over, 0);
  settings.cases.reset();
  settings.seconds = 2;
  const reports::Summary summary = run();
  EXPECT_GT(summary.tally.passed_over, 0);
  std::int64_t hits = 0;
  for (const reports::Entry& entry : summary.findings) hits += entry.finding.hits;
  EXPECT_GE(hits, summary.tally.features.at("op:exp"));
}

TEST_F(Triage, RanksSilentBugsFirstAndEdgeCasesLast) {
  write_cases(4, {{0, "cos"}, {1, "tanh"}, {2, "exp"}});
  std::ofstream(case_file(3))
      << "fissure 1\nx = input f32[1]\ny = erf(x)\noutput y\ncall\nx = [1] values(nan)\nend\n";
  behaviour.judge = [](const Case& test_case) {
    const auto& storages = test_case.calls[0].storages;
    const bool is_nan = !storages.empty() && !storages[0].data.values.empty();
    return has(test_case, Op::Erf) && is_nan ? std::optional(kWrongValue) : std::nullopt;
  };
  fail_on(Op::Cos, {.kind = FailureKind::InternalError, .check = "a: b"});
  fail_on(Op::Tanh, {.kind = FailureKind::Clobbered});
  fail_on(Op::Exp, kWrongValue);
  EXPECT_THAT(signatures(run()), ElementsAre("wrong-result: exp", "wrong-result: tanh",
                                             "internal-error: a: b", "wrong-result: erf+nan"));
}

TEST_F(Triage, TellsWhatIsNewGoneAndStillThere) {
  write_cases(3, {{0, "exp"}, {1, "cos"}, {2, "tanh"}});
  fail_on(Op::Exp, kWrongValue);
  const Behaviour lasting = behaviour;
  fail_on(Op::Cos, kWrongValue);
  const reports::Summary earlier = run();
  behaviour = lasting;
  fail_on(Op::Tanh, kWrongValue);
  settings.out = folder / "later";
  const auto [appeared, gone, still_there] = compare(earlier, run());
  EXPECT_THAT(signatures({.findings = appeared}), ElementsAre("wrong-result: tanh"));
  EXPECT_THAT(signatures({.findings = gone}), ElementsAre("wrong-result: cos"));
  EXPECT_THAT(signatures({.findings = still_there}), ElementsAre("wrong-result: exp"));
}

TEST_F(Triage, NamesTheSwitchThatCausesAWrongResult) {
  write_cases(1);
  const std::string culprit(switches().back().name);
  behaviour.judge = [&](const Case& test_case) {
    return test_case.options.disabled.contains(culprit) ? std::nullopt : std::optional(kWrongValue);
  };
  const reports::Finding finding = only_finding(run());
  EXPECT_THAT(finding.evidence.culprits, ElementsAre(culprit));
  EXPECT_THAT(finding.signature, HasSubstr(culprit));
}

TEST_F(Triage, NarrowsAnotherTargetsBugToItsLayer) {
  write_cases(1, {{0, "exp"}});
  testbed.runner.target = testbed.environment.target = "other";
  settings.jobs = 12;
  behaviour.judge = [](const Case& test_case) {
    const bool fails = has(test_case, Op::Exp) && !test_case.style.contains("layer");
    return fails ? std::optional(kWrongValue) : std::nullopt;
  };
  const reports::Finding finding = only_finding(run());
  EXPECT_EQ(finding.evidence.layer, "inductor");
  EXPECT_EQ(finding.ops, 1);
}

TEST_F(Triage, KeepsADifferentBugMetWhileReducing) {
  write_cases(1, {{0, "exp"}});
  behaviour.judge = [](const Case& test_case) -> std::optional<Failure> {
    if (has(test_case, Op::Exp)) return kWrongValue;
    return Failure{.kind = FailureKind::InternalError, .check = "segment: another bug"};
  };
  EXPECT_THAT(signatures(run()),
              ElementsAre("wrong-result: exp", "internal-error: segment: another bug"));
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
  EXPECT_THAT(signatures(run()), testing::Contains("wrong-result: style:number=1"));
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
      replay(testbed, {.paths = {settings.corpus}, .junit = folder / "j.xml", .log = settings.log});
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
  EXPECT_EQ(reduce_file(testbed, case_file(0), settings.out, {}, settings.log).ops, 1);
  reports::write_file(settings.out / "variants/a/case.fusion", case_text(7));
  reduce_file(testbed, settings.out / "case.fusion", settings.out, {}, settings.log);
  EXPECT_EQ(read_file(settings.out / "variants/a/case.fusion"), case_text(7));
  EXPECT_EQ(read_file(settings.out / "original.fusion"), read_file(case_file(0)));
  EXPECT_THAT(
      refusal_of([&] { reduce_file(testbed, case_file(1), settings.out, {}, settings.log); }),
      HasSubstr("the case passes"));
}

TEST_F(Triage, AScoreCreditsOnlyFailuresThatNeedTheFault) {
  testbed.make_runner = [](const RunnerSettings& runner) {
    const bool shows = runner.faults == std::vector<std::string>{"shows"};
    return std::make_unique<FakeRunner>(Behaviour{[shows](const Case& test_case) {
      const bool fails = has(test_case, Op::Add) || (shows && has(test_case, Op::Mul));
      return fails ? std::optional(kWrongValue) : std::nullopt;
    }});
  };
  testbed.generator = {.max_ops = 2, .ops = {Op::Add, Op::Mul}};
  const auto score = [&](const std::string& fault, double seconds) {
    return score_faults(testbed, {.faults = {fault}, .seeds = 2, .seconds = seconds, .jobs = 2},
                        [](auto&) {})[0];
  };
  EXPECT_EQ(score("shows", 60).found(), 2);
  EXPECT_EQ(score("hides", 0.3).found(), 0);
}

}  // namespace
}  // namespace fissure::fuzz
