// Campaigns that look for slow kernels, on a device whose clock follows a formula.
#include "case_format/speed_limit.h"
#include "fuzz/campaign/promote.h"
#include "fuzz/campaign/replay.h"
#include "fuzz/speed/judge_speed.h"
#include "fuzz/speed/large_cases.h"
#include "tests/fuzz/campaign/fake.h"

namespace fissure::fuzz {
namespace {

using testing::HasSubstr;

constexpr double kCopyRate = 3e6;

Floor floor_of(const Case& test_case) {
  return fuzz::floor_of(test_case.fusion, test_case.calls.at(0));
}

Floor floor_of(std::string_view body, std::string_view argument = "[4096, 4096]") {
  return floor_of(corpus::parse_case(
      fmt::format("fissure 1\nx = input f32[4096, 4096]\n{}\ncall\n  x = {} uniform(0, 1)\nend\n",
                  body, argument),
      "<test>"));
}

constexpr double kBytesOfX = 4.0 * 4096 * 4096;

TEST(Floor, CountsEachInputAndResultOnce) {
  EXPECT_EQ(floor_of("a = neg(x)\nb = add(a, x)\noutput b").bytes(), 2 * kBytesOfX);
  EXPECT_EQ(floor_of("a = sum(x, axes=[1])\noutput a").bytes(), kBytesOfX + (4 * 4096));
  EXPECT_EQ(floor_of("a = neg(x)\nupdate x = a").bytes(), 2 * kBytesOfX);
}

TEST(Floor, LeavesOutViewsAndRepeatedElements) {
  EXPECT_EQ(floor_of("a = permute(x, order=[1, 0])\noutput a").bytes(), 0);
  EXPECT_EQ(floor_of("a = neg(x)\noutput a", "[4096, 4096] strides=[0, 1]").traffic,
            kBytesOfX + (4 * 4096));
}

TEST(Floor, CountsTheGapsThatShareASector) {
  EXPECT_NEAR(floor_of("a = neg(x)\noutput a", "[4096, 4096] strides=[8192, 2]").traffic,
              3 * kBytesOfX, 4);
}

TEST(Floor, RisesWithHeavyArithmetic) {
  const Floor floor =
      floor_of("a = lgamma(x)\nb = tan(a)\nc = pow(a, b)\nd = fmod(c, b)\noutput d");
  EXPECT_GT(floor.bytes(), floor.traffic);
}

TEST(SpeedLimit, IsReadAsItIsSpelled) {
  for (const char* text : {"4x floor", "1.5x inductor"})
    EXPECT_EQ(spell(corpus::parse_speed_limit(text)), text);
  for (const char* text : {"", "4x", "x floor", "0.5x floor", "nanx floor", "2x module:name"})
    EXPECT_THAT(refusal_of([&] { corpus::parse_speed_limit(text); }), HasSubstr("no speed limit"));
}

TEST(SpeedLimit, AsksAPeerOnlyAboutCallsFarAboveTheirFloor) {
  const Floor floor{.traffic = 95 * kCopyRate};  // With the latency, 100 microseconds.
  int asked = 0;
  const auto judge = [&](double ours, std::optional<Timing> theirs) {
    return judge_speed({2, "inductor"}, floor, {ours, kCopyRate}, [&] {
      ++asked;
      return theirs;
    });
  };
  EXPECT_FALSE(judge(190, Timing{1}));
  EXPECT_EQ(asked, 0);
  EXPECT_FALSE(judge(900, Timing{500}));
  EXPECT_FALSE(judge(900, std::nullopt));
  EXPECT_EQ(judge(900, Timing{150}).value_or(Failure()).excess, 3);
}

class Slow : public CampaignTest {
 protected:
  Slow() {
    testbed.environment.device = "cuda";
    settings.speed_limit = "4x floor";
    settings.cases = 12;
    settings.max_ops = 8;
    behaviour.judge = [this](const Case& test_case) -> std::optional<Failure> {
      const Floor floor = floor_of(test_case);
      const double least = kLatencyMicroseconds + (floor.bytes() / kCopyRate);
      return judge_speed(corpus::parse_speed_limit(test_case.style.at(corpus::kSpeedLimitStyle)),
                         floor, {least * slowdown(test_case), kCopyRate}, nullptr);
    };
  }

  void write_chain(std::string_view op) {
    settings.corpus = folder / "corpus";
    settings.cases = 1;
    fs::create_directories(settings.corpus);
    std::ofstream(case_file(0)) << fmt::format(
        "fissure 1\nx = input f32[?, ?]\na = sin(x)\nb = {}\nc = abs(b)\nd = sin(c)\noutput d\n"
        "call\n  x = [8192, 4096] uniform(0, 1)\nend\n",
        op);
  }

  static Case case_of(const reports::Finding& finding) {
    return corpus::parse_case(finding.reduced, "<test>");
  }

  std::function<double(const Case&)> slowdown = [](const Case& test_case) {
    return has(test_case, Op::Cumsum) ? 10 : 1.5;
  };
};

TEST_F(Slow, GeneratesOnlyCasesThatAreWorthTiming) {
  slowdown = [](const Case& test_case) { return is_worth_timing(test_case) ? 1 : 10; };
  const reports::Summary summary = run();
  EXPECT_EQ(summary.tally.cases, 12);
  EXPECT_THAT(summary.findings, testing::IsEmpty());
}

TEST_F(Slow, ReducesTheOpsAndKeepsTheSizes) {
  write_chain("cumsum(a, axis=0)");
  const reports::Summary summary = run();
  const reports::Finding& finding = only_finding(summary);
  EXPECT_EQ(finding.ops, 1);
  EXPECT_EQ(finding.elements, 8192 * 4096);
  EXPECT_TRUE(corpus::is_timed(case_of(finding)));
  EXPECT_THAT(finding.signature, testing::StartsWith("slow"));
  EXPECT_EQ(summary.findings[0].severity, reports::Severity::Slow);
  EXPECT_THAT(reports::read_file(settings.out / summary.findings[0].dir / "repro.cpp"),
              HasSubstr(R"({"speed_limit", "4x floor"})"));
}

TEST_F(Slow, StopsReducingWellBeforeTheLimit) {
  write_chain("cumsum(a, axis=0)");
  slowdown = [](const Case& test_case) {
    return !has(test_case, Op::Cumsum) ? 1 : has(test_case, Op::Abs) ? 40 : 4.1;
  };
  const Case reduced = case_of(only_finding(run()));
  EXPECT_TRUE(has(reduced, Op::Abs));
  EXPECT_FALSE(has(reduced, Op::Sin));
}

TEST_F(Slow, ReplaysAndIsKnownLikeAnyFinding) {
  write_chain("cumsum(a, axis=0)");
  const fs::path finding = settings.out / run().findings.at(0).dir;
  const Replayed replayed =
      replay(testbed, {.paths = {finding / "case.fusion"}, .log = settings.log});
  EXPECT_EQ(bisect_status(replayed, "slow"), 1);

  settings.known_bugs = folder / "known" / "bugs.json";
  promote({.finding = finding, .known_bugs = settings.known_bugs});
  settings.out += "+";
  EXPECT_EQ(run().findings.at(0).status, reports::Status::Known);

  slowdown = [](const Case& test_case) { return has(test_case, Op::Exp) ? 10 : 1; };
  write_chain("exp(a)");
  settings.out += "+";
  const reports::Summary later = run();
  EXPECT_EQ(later.new_findings(), 1);
  EXPECT_EQ(later.fixed.size(), 1);
}

TEST_F(Slow, ResumesWithItsLimitAndNoOther) {
  settings.cases = 1;
  run();
  settings.speed_limit = "2x floor";
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("the speed limit 4x floor, not 2x floor"));
}

TEST_F(Slow, IsRefusedOnTheSimulator) {
  testbed.environment.device = "sim";
  EXPECT_THAT(refusal_of([&] { run(); }), HasSubstr("needs a GPU"));
}

}  // namespace
}  // namespace fissure::fuzz
