#include "fuzz/triage/examination.h"

#include <gmock/gmock.h>

#include "fuzz/faults/faults.h"
#include "fuzz/runner.h"
#include "fuzz/triage/stages.h"

namespace fissure::fuzz {
namespace {

oracles::Verdict examined(const std::string& body, const std::vector<std::string>& planted) {
  const auto runner = make_runner({.faults = planted});
  return examine(
      corpus::parse_case("fissure 1\n" + body + "\nend\n", "test"),
      [&](const corpus::Case& one) { return runner->judge(one); }, faults::plant(planted));
}

TEST(Examination, FindsNoMistakeInARightPlan) {
  for (int index = 0; index < 300; ++index) {
    const corpus::Case test_case = generate(5, index, {.max_ops = 12, .max_elements = 64});
    const auto passes = [](const corpus::Case& /*one*/) { return oracles::Verdict(); };
    ASSERT_EQ(stage_of(examine(test_case, passes, nullptr)), "") << corpus::print_case(test_case);
  }
}

TEST(Examination, FindsAWrongAddressThatHoldsTheRightValue) {
  const oracles::Verdict verdict = examined(
      "x = input f32[2, 2]\ny = neg(x)\noutput y\ncall\nx = [2, 2] strides=[3, 1] values(1)",
      {"axes-collapse-over-gap"});
  EXPECT_EQ(stage_of(verdict), stages::kLoadAddress);
}

TEST(Examination, NamesTheFirstStageThatIsWrong) {
  const auto stage = [](const std::string& fault, const std::string& body) {
    const oracles::Verdict verdict = examined(body, {fault});
    EXPECT_TRUE(verdict.failure) << fault;
    return stage_of(verdict);
  };
  const std::string sum = "x = input f32[?]\ny = sum(x, axes=[0])\noutput y\ncall\n";
  EXPECT_EQ(stage("reduction-forgets-expansion", sum + "x = [3] strides=[0] values(2)"),
            stages::kGraph);
  EXPECT_EQ(stage("maximum-by-comparison",
                  "x = input f32[2]\ny = maximum(x, 1)\noutput y\ncall\nx = [2] values(nan)"),
            stages::kScheduling);
  EXPECT_EQ(stage("update-under-shifted-read",
                  "x = input f32[99]\ny = flip(x, axes=[0])\nupdate x = y\ncall\n"
                  "x = [99] integers(1, 99)"),
            stages::kOtherReader);
  EXPECT_EQ(stage("reuse-ignores-scalars",
                  "x = input f32[2]\ns = scalar_input f32\ny = add(x, s)\noutput y\n"
                  "call\nx = [2] values(1)\ns = 1.0\ncall\nx = [2] values(1)\ns = 2.0"),
            stages::kPlanReuse);
}

}  // namespace
}  // namespace fissure::fuzz
