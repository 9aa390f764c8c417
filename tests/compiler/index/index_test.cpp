#include "compiler/index/index.h"

#include <gtest/gtest.h>

#include <random>

#include "compiler/index/algebra.h"
#include "compiler/index/program.h"

namespace fissure {
namespace {

Size size_symbol(Algebra& algebra, int axis, std::int64_t hint) {
  return symbol(algebra, {Probe::Kind::Size, 0, axis}, hint, 2);
}

bool guards_hold(const Algebra& algebra, const Dims& sizes) {
  SizeProgramBuilder builder;
  for (const Guard& guard : algebra.guards) builder.check(guard);
  const SizeProgram program = builder.finish();
  Dims values(program.slots());
  return !program.run([&](Probe probe) { return sizes[probe.detail]; }, values.data());
}

TEST(Index, ReshapingThereAndBackLeavesNoDivision) {
  Algebra algebra;
  const Sizes shape{size_symbol(algebra, 0, 6), size_symbol(algebra, 1, 35)};
  const Sizes other{7, 10, 3};
  const Indices own = variables(algebra, shape);
  const Indices back = unflatten(flatten(unflatten(flatten(own, shape), other), other), shape);
  EXPECT_EQ(back, own);
}

TEST(Index, TheLanesOfAVectorShareTheirQuotientOnlyUnderAGuard) {
  Algebra algebra;
  const Size row = size_symbol(algebra, 0, 24);
  const Index first = variable(algebra, 0, 1000) * 4;
  const Division a = divide(first, row);
  const Division b = divide(first + Size(3), row);
  EXPECT_EQ(a.quotient, b.quotient);
  EXPECT_EQ(a.residue + Size(3), b.residue);
  EXPECT_TRUE(guards_hold(algebra, {40}));
  EXPECT_FALSE(guards_hold(algebra, {26}));
}

TEST(Index, DivisionRoundsDownForTermsOfEitherSign) {
  std::mt19937 random(1);
  const auto draw = [&](int low, int high) {
    return low + static_cast<int>(random() % (high - low + 1));
  };
  for (int round = 0; round < 500; ++round) {
    Algebra algebra;
    const Dims extents{draw(2, 6), draw(2, 6)};
    const Indices axes = variables(algebra, Sizes{extents[0], size_symbol(algebra, 1, extents[1])});
    const Index dividend = axes[0] * draw(-12, 12) + axes[1] * draw(-6, 6) + Size(draw(-20, 20));
    const std::int64_t divisor = draw(2, 12);
    const auto [quotient, residue] =
        divide(dividend, round % 2 == 0 ? divisor : size_symbol(algebra, 2, divisor));
    for (std::int64_t point = 0; point < extents[0] * extents[1]; ++point) {
      const auto at = [&](const Atom& atom) {
        return atom.variable == 0 ? point / extents[1] : point % extents[1];
      };
      const std::int64_t rest = evaluate(residue, at);
      ASSERT_TRUE(rest >= 0 && rest < divisor) << to_string(dividend);
      ASSERT_EQ(evaluate(quotient, at) * divisor + rest, evaluate(dividend, at))
          << to_string(dividend);
    }
  }
}

TEST(Guards, AskingRecordsEitherAnswerAndAssumingOnlyAYes) {
  Algebra asked;
  EXPECT_FALSE(ask(divides(4, size_symbol(asked, 0, 6))));
  EXPECT_FALSE(guards_hold(asked, {8}));
  Algebra assumed;
  EXPECT_FALSE(assume(divides(4, size_symbol(assumed, 0, 6))));
  EXPECT_TRUE(guards_hold(assumed, {8}));
}

TEST(Guards, SizesThatOverflowFailRatherThanWrap) {
  Algebra algebra;
  ASSERT_TRUE(ask(size_symbol(algebra, 0, 3) * size_symbol(algebra, 1, 5) < 100));
  EXPECT_FALSE(guards_hold(algebra, {std::int64_t{1} << 32, std::int64_t{1} << 32}));
}

}  // namespace
}  // namespace fissure
