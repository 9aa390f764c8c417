#include <fissure/error.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "compiler/cuda/device.h"
#include "fuzz/targets/check.h"
#include "oracles/resources.h"
#include "tests/fuzz/targets/cases.h"

namespace fissure::fuzz {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class OnEachDevice : public testing::TestWithParam<DeviceKind> {
  void SetUp() override {
    if (GetParam() == DeviceKind::Cuda && cuda::device_count() == 0)
      GTEST_SKIP() << "there is no GPU";
  }
};

TEST_P(OnEachDevice, FissurePassesACaseOfEverything) {
  const oracles::Verdict verdict =
      make_runner({.device = GetParam()})->judge(parsed(kOfEverything));
  EXPECT_EQ(failure_of(verdict), "");
  EXPECT_EQ(verdict.calls, 3);
  EXPECT_FALSE(verdict.features.empty());
}

TEST_P(OnEachDevice, TensorsLargerThanTheKeptMemoryAreJudged) {
  // The gaps make the storage large, and leave the simulator little to do.
  EXPECT_EQ(check(parsed(R"(
    x = input i64[?]
    y = neg(x)
    update x = y
    call
      x = [300] strides=[10000] integers(1, 9))"),
                  GetParam()),
            "");
}

TEST_P(OnEachDevice, PreparedCasesPassByTheBoundsAlone) {
  const auto runner = make_runner({.device = GetParam(), .always_bound = true});
  std::vector<corpus::Case> cases;
  cases.reserve(40);
  for (int i = 0; i < 40; ++i) cases.push_back(generate(7, i, {.max_ops = 12}));
  runner->prepare(cases);
  for (const corpus::Case& test_case : cases) {
    EXPECT_EQ(failure_of(runner->judge(test_case)), "") << corpus::print_case(test_case);
  }
}

INSTANTIATE_TEST_SUITE_P(Runner, OnEachDevice,
                         testing::Values(DeviceKind::Simulator, DeviceKind::Cuda),
                         [](const auto& info) { return info.index == 0 ? "Simulator" : "Gpu"; });

TEST(Runner, BlamesTheCaseForACallThatIsMarkedWrongly) {
  corpus::Case test_case = parsed(kOfEverything);
  test_case.calls[1].must_refuse = false;
  EXPECT_THAT([&] { check(test_case); }, ThrowsMessage<UserError>(HasSubstr("call 1 is invalid")));
  test_case.calls[0].must_refuse = true;
  EXPECT_THAT([&] { check(test_case); }, ThrowsMessage<UserError>(HasSubstr("but is valid")));
}

TEST(Runner, RefusesACallPastTheBudget) {
  EXPECT_THAT([] { make_runner({.tensor_bytes = 100})->judge(parsed(kOfEverything)); },
              ThrowsMessage<UserError>(HasSubstr("budget of 100")));
}

TEST(Runner, GeneratesWithinASmallBudget) {
  const auto runner = make_runner({.tensor_bytes = 4096});
  const GeneratorSettings settings = runner->facts({}).generator;
  int judged = 0;
  for (int i = 0; i < 50; ++i) {
    try {
      EXPECT_EQ(failure_of(runner->judge(generate(7, i, settings))), "");
      ++judged;
    } catch (const oracles::OutOfResources&) {
      continue;
    }
  }
  EXPECT_GT(judged, 25);
}

TEST(Runner, DoesNotCallACallInvalidWhenEagerRunsOutOfMemory) {
  const corpus::Case petabytes = parsed(R"(
    x = input f32[?, 1]
    wide = full(f32(1), shape=[1000000000, 1000000])
    y = add(x, wide)
    output y
    call
      x = [1, 1] integers(1, 9))");
  EXPECT_THAT([&] { check(petabytes, DeviceKind::Simulator); },
              ThrowsMessage<oracles::OutOfResources>(HasSubstr("out of memory")));
}

}  // namespace
}  // namespace fissure::fuzz
