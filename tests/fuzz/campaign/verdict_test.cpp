// A campaign or a replay passes only if it has tested something, and blames only the compiler.
#include <csignal>

#include "fuzz/campaign/replay.h"
#include "fuzz/campaign/source.h"
#include "oracles/resources.h"
#include "reports/summary.h"
#include "tests/fuzz/campaign/fake.h"

namespace fissure::fuzz {
namespace {

using reports::read_file;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Passing : public CampaignTest {
 protected:
  void decline_all_but(int judged) {
    behaviour.amend = [judged](const Case& test_case, oracles::Verdict& verdict) {
      if (number_of(test_case) < judged) return;
      verdict.declined = verdict.declines["no <sin> today"] = 1;
    };
  }
};

TEST_F(Passing, NeedsATenthOfTheCallsJudged) {
  write_cases(40);
  decline_all_but(3);
  const reports::Summary summary = run();
  EXPECT_THAT(summary.doubts, ElementsAre(HasSubstr("37 calls declined (no <sin> today)")));
  EXPECT_EQ(summary.tally.features.at("op:sin"), 3);
  EXPECT_THAT(read_file(settings.out / "summary.json"), HasSubstr(R"("no <sin> today": 37)"));
  EXPECT_THAT(read_file(settings.out / "report.html"), HasSubstr("<td>no &lt;sin&gt; today"));

  decline_all_but(4);
  settings.out = folder / "enough";
  EXPECT_THAT(run().doubts, IsEmpty());
}

TEST_F(Passing, InconclusiveCallsAreNotJudged) {
  write_cases(5);
  behaviour.amend = [](auto&, oracles::Verdict& verdict) { verdict.inconclusive = 1; };
  EXPECT_THAT(run().doubts, ElementsAre(HasSubstr("5 calls inconclusive")));
}

TEST_F(Passing, AMergeIsNoBetterThanItsWorstShard) {
  write_cases(10);
  settings.shards = 2;
  for (const int shard : {0, 1}) {
    decline_all_but(shard == 0 ? 10 : 0);
    settings.shard = shard;
    settings.out = folder / std::to_string(shard);
    run();
  }
  EXPECT_THAT(merge_campaigns({folder / "0", folder / "1"}, folder / "both").doubts,
              ElementsAre(HasSubstr("shard 1/2")));
}

TEST_F(Passing, AReplayThatSkipsEverythingIsAnError) {
  write_cases(2);
  decline_all_but(0);
  EXPECT_THAT(replay(testbed, {.paths = {settings.corpus}, .log = settings.log}).errors,
              ElementsAre(HasSubstr("0 of 2 cases could be judged")));
  EXPECT_THAT(logged(), HasSubstr("(no <sin> today)"));
  decline_all_but(1);
  EXPECT_THAT(replay(testbed, {.paths = {settings.corpus}, .log = settings.log}).errors, IsEmpty());
}

TEST_F(Passing, ACampaignThatWasStoppedDoesNotUntilItIsResumed) {
  write_cases(30, {{20, "exp"}});
  on(Op::Exp, [] { return kill(getppid(), SIGTERM), sleep(60), std::nullopt; });
  const auto stopped = [&] { return catch_stop_signals(), run().doubts.at(0); };
  EXPECT_THAT(compute_apart(stopped, 120), HasSubstr("stopped before its end"));
  behaviour = {};
  EXPECT_THAT(run().doubts, IsEmpty());
}

TEST_F(Passing, AHangThatOutlastsTheCampaignIsNoPass) {
  write_cases(30, {{20, "exp"}});
  on(Op::Exp, [] { return sleep(1000), std::nullopt; });
  testbed.timeout = 1000;
  settings.seconds = 3;
  settings.cases = 30;
  EXPECT_THAT(run().doubts, ElementsAre(HasSubstr("0020.fusion was still running")));
}

TEST_F(Passing, AChangedCorpusIsNotTakenForTheOneThatRan) {
  write_cases(3);
  run();
  std::ofstream(case_file(1)) << case_text(1, "exp");
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("other files in it"));
}

TEST_F(Passing, ACorpusThatTheLastReleaseKnewByItsNamesIsRunAgain) {
  write_cases(2);
  run();
  reports::Record record = reports::load_campaign(settings.out);
  record.runs[0].plan.corpus = reports::digest("0000.fusion\n0001.fusion\n");
  overwrite(record);
  std::ofstream(case_file(1)) << case_text(1, "exp");
  fail_on(Op::Exp, kWrongValue);
  EXPECT_EQ(run().new_findings(), 1);
}

TEST_F(Passing, AFinishedCampaignIsRunAgainOnAnotherBuild) {
  write_cases(3, {{1, "exp"}});
  run();
  fail_on(Op::Exp, kWrongValue);
  EXPECT_EQ(run().tally.cases, 3);
  testbed.environment.commit = "tonight's";
  EXPECT_EQ(run().new_findings(), 1);
}

TEST_F(Passing, WhatAnEarlierCommandJudgedDoesNotCount) {
  write_cases(20);
  decline_all_but(10);
  settings.cases = 10;
  EXPECT_THAT(run().doubts, IsEmpty());
  settings.cases = 20;
  EXPECT_THAT(run().doubts, ElementsAre(HasSubstr("only 0 of its calls")));
}

TEST_F(Passing, ABatchThatHangsIsNoPassEither) {
  write_cases(30, {{20, "exp"}});
  behaviour.prepare = [](std::span<const Case> cases) {
    if (std::ranges::any_of(cases, [](auto& one) { return has(one, Op::Exp); })) sleep(1000);
  };
  settings.seconds = 3;
  settings.cases = 30;
  EXPECT_THAT(run().doubts, ElementsAre(HasSubstr("the batch of")));
}

TEST_F(Passing, ATargetThatCannotStartAgainIsNoFinding) {
  write_cases(10, {{2, "exp"}});
  on(Op::Exp, []() -> std::optional<Failure> { throw TargetUnavailable("no memory"); });
  const reports::Summary summary = run();
  EXPECT_THAT(summary.findings, IsEmpty());
  EXPECT_EQ(summary.tally.declined, 1);
}

TEST_F(Passing, ACaseIsKnownByItsContentWhateverItsName) {
  write_cases(1);
  std::ofstream(settings.corpus / "x.fusion.txt") << case_text(1, "exp");
  std::ofstream(settings.corpus / "bug") << "\xef\xbb\xbf# A note.\r\n" << case_text(2, "cos");
  std::ofstream(settings.corpus / "notes.md") << "See\n" << case_text(3);
  fail_on(Op::Exp, kWrongValue);
  fail_on(Op::Cos, kWrongValue);
  const reports::Summary summary = run();
  EXPECT_EQ(summary.new_findings(), 2);
  EXPECT_EQ(summary.tally.cases, 3);
  EXPECT_EQ(replay(testbed, {.paths = {settings.corpus}, .log = settings.log}).failures.size(), 2);
}

TEST_F(Passing, AWantOfMemoryIsCountedAndNoFinding) {
  using oracles::OutOfResources;
  write_cases(10, {{2, "exp"}, {3, "cos"}});
  on(Op::Exp, []() -> std::optional<Failure> {
    throw OutOfResources(OutOfResources::Cause::Budget, "7 bytes");
  });
  on(Op::Cos, []() -> std::optional<Failure> {
    throw OutOfResources(OutOfResources::Cause::Memory, "all gone");
  });
  const reports::Summary summary = run();
  EXPECT_THAT(summary.findings, IsEmpty());
  EXPECT_EQ(summary.tally.declines.size(), 2);
  EXPECT_THAT(replay(testbed, {.paths = {case_file(3)}, .log = settings.log}).errors,
              ElementsAre(HasSubstr("all gone")));
}

TEST(Process, StartsProgramsWithNoSignalIgnored) {
  const auto ignored = [] {
    for (int signal = 1; signal < SIGRTMIN; ++signal) std::signal(signal, SIG_DFL);
    return run_program({"grep", "SigIgn", "/proc/self/status"}, 60).output;
  };
  EXPECT_THAT(compute_apart(ignored, 60), testing::EndsWith("0000000\n"));
}

}  // namespace
}  // namespace fissure::fuzz
