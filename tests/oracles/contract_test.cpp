// What a relaxed contract allows of another compiler, and what it still does not.
#include <gtest/gtest.h>

#include "tests/oracles/trial.h"

namespace fissure::oracles {
namespace {

constexpr std::string_view kChain = R"(
  x = input f32[1]
  t = add(x, 1000)
  y = add(t, -999)
  output y
  call
    x = [1] values({}))";

TEST(Contract, LetsAChainBeRegroupedOnlyIfItDoesNotKeepTheOrder) {
  const JudgeSettings regrouping{.contract = {.keeps_order = false}};
  Trial trial(fmt::format(kChain, 0.1));
  trial.set(0, 0.1F + 1);
  EXPECT_EQ(trial.judged(), "wrong-value");
  EXPECT_EQ(trial.judged(regrouping), "pass");
  trial.set(0, 1.11);
  EXPECT_EQ(trial.judged(regrouping), "wrong-value");

  Trial whole(fmt::format(kChain, 3));
  whole.set(0, std::nextafter(4.0F, 5.0F));
  EXPECT_EQ(whole.judged(regrouping), "wrong-value");
}

TEST(Contract, LetsAnOrderedOutputStayExpandedOnlyIfItDoesNotMaterializeOutputs) {
  const JudgeSettings lazy{.contract = {.materializes_outputs = false}};
  Trial trial(R"(
    x = input f32[1, 2, 3]
    y = expand(x, shape=[4, 2, 3])
    output y order=[1, 0, 2]
    call
      x = [1, 2, 3] integers(1, 9))");
  EXPECT_EQ(trial.judged(), "wrong-layout");
  EXPECT_EQ(trial.judged(lazy), "pass");
  trial.output().strides = {0, 1, 2};
  EXPECT_EQ(trial.judged(lazy), "wrong-layout");
}

TEST(Contract, LetsAViewLieInAnUpdateOfItsOwnValuesOnlyIfResultsMayShare) {
  const JudgeSettings sharing{
      .contract = {.copies_updated_views = false, .separates_results = false}};
  Trial trial(R"(
    x = input f32[2]
    y = input f32[1, 2]
    z = input f32[2]
    row = broadcast(x, axes=[0])
    same = permute(row, order=[0, 1])
    update y = same
    output row
    call
      x = [2] values(1, 2)
      y = [1, 2] values(0)
      z = [2] values(1, 2))");
  trial.output().buffer = 1;
  EXPECT_EQ(trial.judged({.contract = {.copies_updated_views = false}}), "wrong-alias");
  EXPECT_EQ(trial.judged(sharing), "pass");
  trial.output().buffer = 2;
  EXPECT_EQ(trial.judged(sharing), "wrong-alias");
}

}  // namespace
}  // namespace fissure::oracles
