// Whatever happens to a worker or to the supervisor, each case is counted once and no finding is
// lost.
#include <sys/resource.h>

#include <csignal>
#include <random>

#include "fuzz/campaign/promote.h"
#include "fuzz/campaign/replay.h"
#include "tests/fuzz/campaign/fake.h"

namespace fissure::fuzz {
namespace {

using testing::HasSubstr;
using Running = CampaignTest;

std::optional<Failure> die_of(int signal) {
  std::raise(signal);
  return std::nullopt;
}

std::optional<Failure> hang() {
  while (true) pause();
}

template <typename Condition>
bool eventually(Condition holds) {
  for (const double deadline = now() + 60; now() < deadline; usleep(1000)) {
    if (holds()) return true;
  }
  return false;
}

bool is_alive(pid_t pid) {
  std::string stat;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), stat);
  return !stat.empty() && stat.find(") Z") == std::string::npos;
}

/// A campaign in a process of its own, which sends "done" if it returns.
struct Background {
  Background(
      const Testbed& testbed, const CampaignSettings& settings,
      const std::function<void()>& first = [] {})
      : child([&](Channel& parent) {
          catch_stop_signals();
          first();
          parent.send(std::to_string(getpid()));
          run_campaign(testbed, settings);
          parent.send("done");
        }),
        pid(std::stoi(child.channel().receive().value())) {}
  Process child;
  pid_t pid;
};

TEST(Process, KeepsBothEndsOfALongOutput) {
  const std::string output = run_program({"seq", "100000"}, 60).output;
  EXPECT_THAT(output, testing::StartsWith("1\n2\n"));
  EXPECT_THAT(output, testing::EndsWith("\n100000\n"));
  EXPECT_LT(output.size(), 40'000);
}

TEST_F(Running, CountsEachCaseOnceWithAnyNumberOfJobs) {
  write_cases(150);
  for (const int jobs : {1, 5}) {
    settings.jobs = jobs;
    settings.out = folder / std::to_string(jobs);
    const reports::Summary summary = run();
    expect_each_counted_once(summary, 150);
    EXPECT_TRUE(summary.findings.empty());
  }
}

TEST_F(Running, PutsEachDeathDownToItsCase) {
  write_cases(60, {{7, "exp"}, {22, "cos"}, {23, "tanh"}, {41, "erf"}});
  on(Op::Exp, [] { return die_of(SIGSEGV); });
  on(Op::Cos, [] { return die_of(SIGKILL); });
  on(Op::Tanh, []() -> std::optional<Failure> { _exit(3); });
  on(Op::Erf, [] {
    std::fputs("f.cpp:12: Assertion `size < 417' failed.\n", stderr);
    return die_of(SIGABRT);
  });
  const reports::Summary summary = run();
  expect_each_counted_once(summary, 60, 4);
  std::map<std::string, std::string> origins;
  for (const reports::Entry& entry : summary.findings) {
    origins[entry.finding.signature] = entry.finding.origin;
    EXPECT_EQ(entry.finding.ops, 1);
    EXPECT_FALSE(entry.finding.flaky());
  }
  const std::map<std::string, std::string> expected = {
      {"crash: target: SIGSEGV", "the corpus file 0007.fusion"},
      {"crash: killed", "the corpus file 0022.fusion"},
      {"crash: target: exit 3", "the corpus file 0023.fusion"},
      {"crash: target: SIGABRT: Assertion `size < N failed.", "the corpus file 0041.fusion"}};
  EXPECT_EQ(origins, expected);
}

[[gnu::noinline]] std::optional<Failure> write_to(volatile int* nowhere) {
  *nowhere = 1;
  return std::nullopt;
}

TEST_F(Running, ACrashHasItsNativeStack) {
  write_cases(2, {{1, "exp"}});
  on(Op::Exp, [] { return write_to(nullptr); });
  EXPECT_THAT(only_finding(run()).evidence.frames.at(0),
              testing::EndsWith(":fissure::fuzz::write_to"));
}

TEST_F(Running, PutsAHangDownToItsCase) {
  write_cases(20, {{9, "exp"}});
  on(Op::Exp, hang);
  testbed.timeout = 0.5;
  settings.reduce_seconds = 0.01;
  const reports::Summary summary = run();
  expect_each_counted_once(summary, 20, 1);
  EXPECT_EQ(only_finding(summary).failure.kind, FailureKind::Hang);
  EXPECT_EQ(only_finding(summary).origin, "the corpus file 0009.fusion");
}

TEST_F(Running, ReplacesAWorkerAfterAStickyDeviceFault) {
  write_cases(40, {{5, "exp"}});
  behaviour.judge = [poisoned = false](const Case& test_case) mutable -> std::optional<Failure> {
    poisoned = poisoned || has(test_case, Op::Exp);
    if (!poisoned) return std::nullopt;
    return Failure{.kind = FailureKind::DeviceFault, .check = "cuda: illegal address"};
  };
  const reports::Summary summary = run();
  expect_each_counted_once(summary, 40);
  EXPECT_EQ(only_finding(summary).hits, 1);
  EXPECT_THAT(only_finding(summary).reduced, HasSubstr("exp("));
}

TEST_F(Running, FindsTheEarlierCaseThatAFailureNeeds) {
  write_cases(60, {{11, "exp"}, {50, "cos"}});
  settings.jobs = 1;
  behaviour.judge = [spoilt = false](const Case& test_case) mutable {
    spoilt = spoilt || has(test_case, Op::Exp);
    return spoilt && has(test_case, Op::Cos) ? die_of(SIGSEGV) : std::nullopt;
  };
  const reports::Summary summary = run();
  const reports::Finding& finding = only_finding(summary);
  EXPECT_FALSE(finding.flaky());
  EXPECT_THAT(finding.reduced, HasSubstr("cos("));
  EXPECT_THAT(finding.before, testing::ElementsAre(HasSubstr("exp(")));

  const fs::path dir = settings.out / summary.findings[0].dir;
  EXPECT_EQ(replay(testbed, {.paths = {dir / "case.fusion"}, .log = settings.log}).passed, 1);
  EXPECT_THAT(replay(testbed, {.paths = {dir / "before", dir / "case.fusion"}, .log = settings.log})
                  .failures,
              testing::ElementsAre(testing::Field(&Failure::kind, FailureKind::Crash)));
  EXPECT_THAT(refusal_of([&] { promote({.finding = dir, .into = folder}); }),
              HasSubstr("only after the cases in before/"));
}

TEST_F(Running, FindsTheCaseThatKillsABatch) {
  write_cases(40, {{13, "exp"}});
  on(Op::Exp, [] { return die_of(SIGSEGV); });
  behaviour.prepare = [&](std::span<const Case> cases) {
    std::ranges::for_each(cases, behaviour.judge);
  };
  const reports::Summary summary = run();
  expect_each_counted_once(summary, 40, 1);
  EXPECT_EQ(only_finding(summary).origin, "the corpus file 0013.fusion");
}

TEST_F(Running, KeepsAFlakyFailureWithItsRate) {
  write_cases(10, {{4, "exp"}});
  const auto runs = make_shared_with_children<std::atomic<int>>();
  on(Op::Exp, [&] { return (*runs)++ % 2 == 0 ? std::optional(kWrongValue) : std::nullopt; });
  const reports::Finding finding = only_finding(run());
  EXPECT_EQ(finding.tries, 10);
  EXPECT_EQ(finding.failures, 5);
  EXPECT_EQ(finding.ops, 1);
}

TEST_F(Running, KeepsAFailureThatNeverShowsAgain) {
  write_cases(10, {{4, "exp"}});
  const auto runs = make_shared_with_children<std::atomic<int>>();
  on(Op::Exp, [&] { return (*runs)++ == 0 ? die_of(SIGKILL) : std::nullopt; });
  const reports::Finding finding = only_finding(run());
  EXPECT_EQ(finding.failures, 0);
  EXPECT_EQ(finding.reduced, finding.original);
}

TEST_F(Running, ReportsACaseThatTheReferenceRefuses) {
  write_cases(5, {{2, "exp"}});
  on(Op::Exp, []() -> std::optional<Failure> { throw UserError("sizes differ"); });
  EXPECT_EQ(only_finding(run()).failure.message, "sizes differ");
}

TEST_F(Running, RefusesATargetThatCannotStart) {
  testbed.make_runner = [](auto&) -> std::unique_ptr<Runner> { throw UserError("no such target"); };
  EXPECT_EQ(refusal_of([&] { run(); }), "no such target");
  testbed.make_runner = [](auto&) -> std::unique_ptr<Runner> { std::abort(); };
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("workers die before they run a case"));
}

TEST_F(Running, SpreadsWorkersOverTheVisibleGpus) {
  testbed.gpus = 2;
  testbed.make_runner = [](auto&) -> std::unique_ptr<Runner> {
    throw UserError(getenv("CUDA_VISIBLE_DEVICES"));
  };
  const auto gpu_of = [&](int job) {
    return compute_apart(
        [&] {
          setenv("CUDA_VISIBLE_DEVICES", "5,GPU-7", 1);
          return refusal_of([&] { return testbed.for_job(job).start(); });
        },
        60);
  };
  EXPECT_EQ(gpu_of(0) + ' ' + gpu_of(1) + ' ' + gpu_of(2), "5 GPU-7 5");
}

TEST_F(Running, ReplacesAWorkerBeforeALeakCanGrow) {
  settings.jobs = 1;
  settings.cases = 4500;
  settings.max_ops = 1;
  testbed.generator.max_calls = 1;
  behaviour.judge = [leaked = 0](const Case&) mutable {
    return ++leaked > 4300 ? die_of(SIGKILL) : std::nullopt;
  };
  EXPECT_TRUE(run().findings.empty());
}

TEST_F(Running, StopsCleanlyOnASignalAndResumes) {
  write_cases(80, {{3, "exp"}, {60, "cos"}});
  fail_on(Op::Exp, kWrongValue);
  const auto held = make_shared_with_children<std::atomic<int>>();
  const auto released = make_shared_with_children<std::atomic<bool>>();
  on(Op::Cos, [&] { return ++*held > 0 && !*released ? hang() : std::nullopt; });
  for (const int signal : {SIGINT, SIGTERM}) {
    *held = 0;
    Background campaign(testbed, settings);
    ASSERT_TRUE(eventually([&] { return *held > 0 && fs::exists(settings.out / "findings"); }));
    kill(campaign.pid, signal);
    EXPECT_EQ(campaign.child.channel().receive(), "done");
    EXPECT_THAT(reports::read_file(settings.out / "report.html"), HasSubstr("1 is not 2"));
    EXPECT_TRUE(fs::remove(settings.out / "report.html"));
  }
  *released = true;
  const reports::Summary summary = run();
  expect_each_counted_once(summary, 80);
  EXPECT_EQ(only_finding(summary).ops, 1);
  EXPECT_EQ(std::distance(fs::directory_iterator(settings.out / "findings"), {}), 1);
}

TEST_F(Running, LosesNothingInTwentyKills) {
  constexpr int kCases = 500;
  constexpr int kBugs = 25;
  write_cases(kCases);
  const auto released = make_shared_with_children<std::atomic<bool>>();
  behaviour.judge = [&](const Case& test_case) -> std::optional<Failure> {
    const int number = number_of(test_case);
    if (number == kCases - 1 && !*released) hang();  // So that every kill hits a live campaign.
    if (number % (kCases / kBugs) != 0) return usleep(1000), std::nullopt;
    return Failure{.kind = FailureKind::InternalError,
                   .check = fmt::format("stage: bug {}", number)};
  };
  settings.reduce_seconds = 0.005;
  const auto record = [&] {
    return reports::holds_campaign(settings.out)
               ? reports::read_file(settings.out / "campaign.json")
               : "";
  };

  std::mt19937 random(7);
  reports::Summary last;
  for (int round = 0; round < 20; ++round) {
    const std::string before = record();
    Background campaign(testbed, settings);
    ASSERT_TRUE(eventually([&] { return record() != before; }));
    usleep(random() % 30'000);
    kill(campaign.pid, SIGKILL);
    ASSERT_EQ(campaign.child.finish().signal, SIGKILL);
    const reports::Summary summary = summarize(reports::load_campaign(settings.out));
    EXPECT_GE(summary.tally.cases, last.tally.cases);
    EXPECT_GE(summary.findings.size(), last.findings.size());
    last = summary;
  }
  EXPECT_GT(last.tally.cases, 0);

  *released = true;
  const reports::Summary summary = run();
  expect_each_counted_once(summary, kCases);
  EXPECT_EQ(summary.findings.size(), kBugs);
  for (const reports::Entry& entry : summary.findings) {
    EXPECT_EQ(entry.finding.hits, 1) << entry.dir;
    EXPECT_EQ(reports::read_file(settings.out / entry.dir / "case.fusion"), entry.finding.reduced);
  }
}

TEST_F(Running, LeavesNoWorkerBehindAndSharesItsFolderWithNoOther) {
  write_cases(1, {{0, "exp"}});
  const auto worker = make_shared_with_children<std::atomic<pid_t>>();
  on(Op::Exp, [&] { return *worker = getpid(), hang(); });
  const Background campaign(testbed, settings);
  ASSERT_TRUE(eventually([&] { return *worker != 0; }));
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("a running campaign is using this folder"));
  ASSERT_TRUE(is_alive(*worker));
  kill(campaign.pid, SIGKILL);
  EXPECT_TRUE(eventually([&] { return !is_alive(*worker); }));
}

TEST_F(Running, ResumesAfterTheDiskWasFull) {
  write_cases(60, {{10, "exp"}, {50, "cos"}});
  fail_on(Op::Exp, kWrongValue);
  fail_on(
      Op::Cos,
      {.kind = FailureKind::InternalError, .check = "a: b", .message = std::string(90'000, '!')});
  settings.cases = 30;
  run();
  settings.cases = 60;
  const auto fill_disk = [&] {
    const rlim_t room = std::max(fs::file_size(settings.out / "campaign.json"),
                                 fs::file_size(settings.out / "summary.json")) +
                        4000;
    const rlimit limit{room, room};
    setrlimit(RLIMIT_FSIZE, &limit);
  };
  Background campaign(testbed, settings, fill_disk);
  EXPECT_THAT(refusal_of([&] { campaign.child.channel().receive(); }),
              HasSubstr("campaign.json: can't write it"));
  campaign.child.finish();
  EXPECT_EQ(reports::load_campaign(settings.out).runs[0].findings.size(), 1);

  const reports::Summary summary = run();
  expect_each_counted_once(summary, 60);
  EXPECT_EQ(summary.findings.size(), 2);
}

TEST_F(Running, ResumesOnlyTheSameCampaign) {
  settings.cases = 5;
  run();
  settings.seed = 2;
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("has --seed 1, not 2"));
  settings.seed.reset();
  testbed.environment.faults = {"some-fault"};
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("has --plant none, not some-fault"));
  testbed.environment.faults.clear();
  settings.cases = 8;
  const reports::Summary summary = run();
  EXPECT_EQ(summary.plans[0].seed, 1);
  EXPECT_EQ(summary.tally.cases, 8);
}

TEST_F(Running, AimsAtTheOpsAndDtypesThatItIsGiven) {
  settings.cases = 30;
  settings.ops = {"erf", "cummax"};
  settings.dtypes = {"f64", "bool"};
  behaviour.judge = [](const Case& test_case) {
    const auto is_wanted = [](const Node& node) {
      return node.is_scalar || node.dtype == DType::F64 || node.dtype == DType::Bool;
    };
    const bool is_aimed = (has(test_case, Op::Erf) || has(test_case, Op::Cummax)) &&
                          std::ranges::all_of(test_case.fusion.nodes(), is_wanted);
    return is_aimed ? std::nullopt : std::optional(kWrongValue);
  };
  run();
  settings = {.out = settings.out, .cases = 60, .log = settings.log};
  const reports::Summary resumed = run();
  EXPECT_EQ(resumed.tally.cases, 60);
  EXPECT_TRUE(resumed.findings.empty());

  settings.ops = {"sinus"};
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("has --ops cummax,erf, not sinus"));
  settings.out = folder / "another";
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("no op named 'sinus'"));
}

TEST_F(Running, ResumesWithTheTimeThatWasLeft) {
  settings.seconds = 1000;
  settings.cases = 1;
  run();
  reports::Record record = reports::load_campaign(settings.out);
  record.runs[0].time_left = 0.1;
  overwrite(record);
  settings.cases.reset();
  EXPECT_LT(run().seconds, 500);
}

TEST_F(Running, TheDeadlineEndsATriageAndKeepsWhatItHad) {
  write_cases(1, {{0, "exp"}});
  const auto released = make_shared_with_children<std::atomic<bool>>();
  behaviour.judge = [&](const Case& test_case) -> std::optional<Failure> {
    if (!has(test_case, Op::Exp)) return std::nullopt;
    return test_case.fusion.op_count() > 1 || *released ? kWrongValue : hang();
  };
  settings.seconds = 2;
  settings.cases = 1;
  testbed.timeout = 1000;
  const reports::Finding waiting = only_finding(run());
  EXPECT_EQ(waiting.tries, 0);
  EXPECT_THAT(waiting.original, HasSubstr("abs("));

  *released = true;
  settings.seconds = 1000;
  EXPECT_EQ(only_finding(run()).signature, "wrong-result: exp");
}

TEST_F(Running, TriageLeavesHalfOfTheJobsToFuzzing) {
  constexpr int kCases = 400;
  write_cases(kCases);
  const auto judged = make_shared_with_children<std::array<std::atomic<bool>, kCases>>();
  // Each case fails in its own way, and no triage of one ever ends.
  behaviour.judge = [&](const Case& test_case) -> std::optional<Failure> {
    if (judged->at(number_of(test_case)).exchange(true)) return hang();
    return Failure{.kind = FailureKind::InternalError,
                   .check = std::to_string(number_of(test_case) % 40)};
  };
  const Background campaign(testbed, settings);
  EXPECT_TRUE(eventually([&] { return judged->back().load(); }));
}

TEST_F(Running, RefusesABadCorpusFileBeforeItStoresAnything) {
  write_cases(40);
  std::ofstream(case_file(39)) << "fissure 1\nx = inptu f32[2]\n";
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("0039.fusion:2: "));
  EXPECT_FALSE(reports::holds_campaign(settings.out));
}

TEST_F(Running, LogsPlainLinesToAFile) {
  write_cases(10, {{4, "exp"}});
  fail_on(Op::Exp, {.kind = FailureKind::InternalError, .check = "stage: \x1b[2J"});
  run();
  EXPECT_THAT(logged(), HasSubstr("found: internal-error: stage: ?[2J (1 op)\n"));
  EXPECT_EQ(logged().find_first_of("\r\x1b"), std::string::npos);
}

}  // namespace
}  // namespace fissure::fuzz
