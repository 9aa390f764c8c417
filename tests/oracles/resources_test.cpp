#include "oracles/resources.h"

#include <gmock/gmock.h>

#include "compiler/cuda/device.h"
#include "tests/oracles/trial.h"

namespace fissure::oracles {
namespace {

auto lacks(OutOfResources::Cause cause) {
  return testing::Throws<OutOfResources>(testing::Field(&OutOfResources::cause, cause));
}

constexpr std::string_view kNegation =
    "x = input f32[64]\ny = neg(x)\noutput y\ncall\nx = [64] values(1)";

TEST(Resources, ACallPastTheBudgetIsNoFinding) {
  EXPECT_THAT([] { Trial(kNegation).judged({.tensor_bytes = 300}); },
              lacks(OutOfResources::Cause::Budget));
}

TEST(Resources, RunningOutOfMemoryIsNoOutcome) {
  EXPECT_THAT([] { attempt([] { throw std::bad_alloc(); }); },
              lacks(OutOfResources::Cause::Memory));
  EXPECT_THAT(
      [] { attempt([] { throw cuda::DriverError("cuda: CUDA_ERROR_OUT_OF_MEMORY", false); }); },
      lacks(OutOfResources::Cause::Memory));
  EXPECT_EQ(attempt([] { throw cuda::DriverError("cuda: CUDA_ERROR_INVALID_VALUE", false); }).kind,
            Outcome::Kind::Failed);
}

TEST(Resources, DeclinesAreCountedByTheirFirstLine) {
  Trial trial(kNegation);
  trial.outcome = {Outcome::Kind::Declined, "no negation\nof f32[64]"};
  EXPECT_EQ(trial.judged(), "pass");
  EXPECT_THAT(trial.verdict.declines, testing::ElementsAre(testing::Pair("no negation", 1)));
}

}  // namespace
}  // namespace fissure::oracles
