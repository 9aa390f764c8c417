// The judge passes what is right, and catches each way of being wrong.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/oracles/trial.h"

namespace fissure::oracles {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kTanh = R"(
  x = input f32[?, ?]
  y = tanh(x)
  output y
  call
    x = [3, 5] uniform(0.1, 1))";

constexpr std::string_view kUpdateWithGaps = R"(
  x = input f32[2, 2]
  w = input f32[2, 2]
  y = add(x, w)
  update x = y
  call
    x = [2, 2] strides=[1, 3] integers(1, 9)
    w = [2, 2] integers(1, 9, seed=1))";

TEST(Judge, CatchesOneCorruptedElementAndSaysWhere) {
  Trial trial(kTanh);
  EXPECT_EQ(trial.judged(), "pass");
  trial.set(7, std::nextafter(static_cast<float>(trial.get(7)), 2.0F));
  EXPECT_EQ(trial.judged(), "pass");
  trial.set(7, trial.get(7) * (1 + 1e-6));
  ASSERT_EQ(trial.judged(), "wrong-value");
  const Mismatch& mismatch = *trial.verdict.failure->mismatch;
  EXPECT_EQ(mismatch.wrong, 1);
  EXPECT_THAT(mismatch.examples[0].index, ElementsAre(1, 2));
  EXPECT_THAT(mismatch.map, ElementsAre(".....", "..#..", "....."));
  EXPECT_THAT(describe(*trial.verdict.failure), HasSubstr("1 of the 15 elements of output 0"));
}

TEST(Judge, CatchesOneDroppedTermInASumOfAMillion) {
  Trial trial(R"(
    x = input f32[?]
    y = sum(x, axes=[0])
    output y
    call
      x = [1000000] integers(1, 8))");
  trial.set(0, trial.get(0) - 1);
  EXPECT_EQ(trial.judged(), "wrong-value");
}

TEST(Judge, CatchesOneDroppedTermInASumOfExponentials) {
  Trial trial(R"(
    x = input f32[?]
    e = exp(x)
    y = sum(e, axes=[0])
    output y
    call
      x = [2048] uniform(0, 0.01))");
  trial.set(0, trial.get(0) - 1);
  EXPECT_EQ(trial.judged(), "wrong-value");
}

TEST(Judge, CatchesOneClobberedByteInAGapAnInputOrAGuardBand) {
  const std::pair<int, int> places[] = {{0, 9}, {1, 0}, {0, -1}, {1, 16}};
  for (const auto& [buffer, byte] : places) {
    Trial trial(kUpdateWithGaps);
    EXPECT_EQ(trial.judged(), "pass");
    trial.bytes(buffer)[byte] ^= std::byte{1};
    EXPECT_EQ(trial.judged(), "clobbered") << buffer << " " << byte;
  }
}

TEST(Judge, CatchesAWrongUpdate) {
  Trial trial(kUpdateWithGaps);
  trial.bytes(0)[12] ^= std::byte{1};
  ASSERT_EQ(trial.judged(), "wrong-value");
  EXPECT_EQ(trial.verdict.failure->mismatch->tensor, "input 0");
}

TEST(Judge, CatchesPoisonLeftInAnOutput) {
  Trial trial(kTanh);
  std::memset(trial.element(14), 0x5a, 4);
  EXPECT_EQ(trial.judged(), "unwritten");
}

TEST(Judge, CatchesOtherBitsOnASecondRun) {
  Trial trial(kTanh);
  trial.add_run(std::byte{0xe3});
  EXPECT_EQ(trial.judged(), "pass");
  trial.set(0, std::nextafter(static_cast<float>(trial.get(0)), 2.0F));
  EXPECT_EQ(trial.judged(), "nondeterministic");
}

TEST(Judge, LetsAnyOfARepeatedIndexsValuesLandEachTime) {
  Trial trial(R"(
    x = input f32[3]
    i = input i64[2]
    s = input f32[2]
    y = scatter(x, i, s, axis=0)
    output y
    call
      x = [3] values(0)
      i = [2] values(1)
      s = [2] values(5, 6))");
  trial.set(1, 5);
  trial.add_run(std::byte{0xe3});
  trial.set(1, 6);
  EXPECT_EQ(trial.judged(), "pass");
  trial.set(1, 0);
  EXPECT_EQ(trial.judged(), "wrong-value");
}

TEST(Judge, CatchesAWrongShapeOrDType) {
  Trial trial(kTanh);
  trial.output().dtype = DType::I32;
  EXPECT_EQ(trial.judged(), "wrong-shape");
  trial.output() = {trial.output().buffer, DType::F32, {5, 3}, {3, 1}};
  EXPECT_EQ(trial.judged(), "wrong-shape");
  trial.outcome.runs[0].outputs.clear();
  EXPECT_EQ(trial.judged(), "wrong-shape");
}

TEST(Judge, CatchesStridesThatAreNotThePromisedOnesOrLeaveTheBuffer) {
  Trial trial(R"(
    y = full(f32(1), shape=[2, 3])
    output y order=[1, 0]
    call)");
  EXPECT_EQ(trial.judged(), "wrong-layout");
  trial.output().strides = {1, 2};
  EXPECT_EQ(trial.judged(), "pass");
  trial.output().offset = 1;
  EXPECT_EQ(trial.judged(), "wrong-layout");
}

TEST(Judge, HoldsEachOutputToItsRuleForSharing) {
  constexpr std::string_view kOutputs = R"(
    x = input f32[4]
    u = input f32[4]
    view = slice(x, axes=[0], start=[0], stop=[4])
    same = mul(x, 1)
    twin = mul(x, 1)
    next = copy(u)
    old = slice(u, axes=[0], start=[0], stop=[4])
    update u = next
    output x
    output view
    output same
    output twin
    output next
    output old
    call
      x = [4] integers(1, 9)
      u = [4] integers(1, 9))";
  const View x = {0, DType::F32, {4}, {1}};
  const View u = {1, DType::F32, {4}, {1}};
  // The values are right throughout: only where they lie is wrong.
  for (int spoiled = -1; spoiled < 6; ++spoiled) {
    Trial trial(kOutputs);
    trial.output(4) = u;
    trial.output(5) = trial.copy_of_output(5);
    const View wrong[] = {trial.copy_of_output(0), trial.copy_of_output(1), x,
                          trial.output(2),         trial.copy_of_output(4), u};
    if (spoiled >= 0) trial.output(spoiled) = wrong[spoiled];
    EXPECT_EQ(trial.judged(), spoiled < 0 ? "pass" : "wrong-alias") << spoiled;
    const Contract lax = {
        .shares_views = false, .copies_updated_views = false, .separates_results = false};
    EXPECT_EQ(trial.judged({lax}), "pass") << spoiled;
  }
}

TEST(Judge, WantsTheNewValuesInACopyOfAnUpdatedInput) {
  Trial trial(R"(
    x = input f32[4]
    y = neg(x)
    update x = y
    output x
    call
      x = [4] integers(1, 9))");
  trial.output() = trial.copy_of(Value{1});
  EXPECT_EQ(trial.judged({{.shares_views = false}}), "pass");
  trial.output() = trial.copy_of(Value{0});
  EXPECT_EQ(trial.judged({{.shares_views = false}}), "wrong-value");
}

TEST(Judge, LetsZeroStepOverTheSubnormalsOnlyIfTheyAreFlushed) {
  Trial trial(R"(
    x = input f32[1]
    y = nextafter(x, 1)
    output y
    call
      x = [1] values(0))");
  const auto judged = [&](float value, bool keeps_subnormals) {
    trial.set(0, value);
    return trial.judged({{.keeps_subnormals = keeps_subnormals}});
  };
  constexpr float kLeastNormal = std::numeric_limits<float>::min();
  EXPECT_EQ(judged(kLeastNormal, false), "pass");
  EXPECT_EQ(judged(kLeastNormal, true), "wrong-value");
  EXPECT_EQ(judged(-kLeastNormal, false), "wrong-value");
}

TEST(Judge, LetsARemainderGoByTheQuotientOnlyIfTheContractDoes) {
  Trial trial(R"(
    x = input f32[1]
    y = remainder(x, 0.1)
    output y
    call
      x = [1] values(100.05))");
  const auto judged = [&](float value, bool exact_remainders) {
    trial.set(0, value);
    return trial.judged({{.exact_remainders = exact_remainders}});
  };
  constexpr float kByQuotient = 100.05F - 100.0F;  // 1000 * 0.1F rounds to 100.
  EXPECT_EQ(judged(kByQuotient, false), "pass");
  EXPECT_EQ(judged(kByQuotient, true), "wrong-value");
  EXPECT_EQ(judged(std::fmod(100.05F, 0.1F), false), "pass");
  EXPECT_EQ(judged(0.051F, false), "wrong-value");
}

TEST(Judge, LetsAPairOfCastsFoldOnlyIfTheContractDoes) {
  Trial trial(R"(
    x = input f64[1]
    single = cast(x, dtype=f32)
    y = cast(single, dtype=f64)
    output y
    call
      x = [1] values(0.1))");
  trial.set(0, 0.1);
  EXPECT_EQ(trial.judged(), "wrong-value");
  EXPECT_EQ(trial.judged({{.rounds_casts = false}}), "pass");
  trial.set(0, std::nextafter(0.1, 0.0));
  EXPECT_EQ(trial.judged({{.rounds_casts = false}}), "wrong-value");
}

TEST(Judge, LetsAnUndefinedShiftSpoilWhatIsComputedFromItAndNothingElse) {
  const std::pair<std::string_view, std::string_view> spoilt[] = {{"copy(zeros)", ".#."},
                                                                  {"cumsum(zeros, axis=0)", ".##"},
                                                                  {"max(zeros, axes=[0])", "#"},
                                                                  {"where(yes, x, zeros)", "..."},
                                                                  {"where(is_zero, x, x)", ".#."}};
  for (const auto& [expression, map] : spoilt) {
    for (std::size_t i = 0; i < map.size(); ++i) {
      Trial trial(fmt::format(R"(
        x = input i64[3]
        shifted = shift_right(x, x)
        zeros = mul(shifted, 0)
        yes = eq(x, x)
        is_zero = eq(zeros, 0)
        y = {}
        output y
        call
          x = [3] values(1, -1, 2))",
                              expression));
      trial.set(i, 77);
      EXPECT_EQ(trial.judged(), "wrong-value");
      EXPECT_EQ(trial.judged({{.defines_integer_edges = false}}),
                map[i] == '#' ? "pass" : "wrong-value")
          << expression << " " << i;
    }
  }
}

TEST(Judge, LetsADivisionMissAnUlpOnlyAfterAMaximumOrIfTheContractDoes) {
  const auto judged = [](std::string_view extreme, bool rounds_divisions) {
    Trial trial(fmt::format(R"(
      x = input f32[3]
      extreme = {}(x, axes=[0])
      divisor = broadcast(extreme, axes=[0])
      y = div(x, divisor)
      output y
      call
        x = [3] values(3, 5, 7))",
                            extreme));
    trial.set(1, std::nextafter(static_cast<float>(trial.get(1)), 0.0F));
    return trial.judged({{.rounds_divisions = rounds_divisions}});
  };
  EXPECT_EQ(judged("min", true), "wrong-value");
  EXPECT_EQ(judged("min", false), "pass");
  EXPECT_EQ(judged("max", true), "pass");
}

TEST(Judge, WantsAnInvalidCallRefusedWithNothingWritten) {
  Trial trial(R"(
    x = input f32[?] contiguous
    output x
    call
      x = [4] strides=[2] integers(1, 9))");
  EXPECT_EQ(trial.judged(), "accepted-invalid");
  trial.outcome.kind = Outcome::Kind::Refused;
  EXPECT_EQ(trial.judged(), "pass");
  trial.bytes(0)[0] ^= std::byte{1};
  EXPECT_EQ(trial.judged(), "clobbered");

  Trial valid(kTanh);
  valid.outcome.kind = Outcome::Kind::Refused;
  EXPECT_EQ(valid.judged(), "refused-valid");
}

TEST(Judge, WantsTheIndexFlagRaisedExactlyForABadIndex) {
  for (const int index : {2, 3}) {
    Trial trial(fmt::format(R"(
      x = input f32[3]
      i = input i32[1]
      y = index_select(x, i, axis=0)
      output y
      call
        x = [3] integers(1, 9)
        i = [1] values({}))",
                            index));
    trial.outcome.raised_index_flag = true;
    EXPECT_EQ(trial.judged(), index == 2 ? "refused-valid" : "pass");
    trial.outcome.raised_index_flag = false;
    EXPECT_EQ(trial.judged(), index == 2 ? "pass" : "accepted-invalid");
  }
}

TEST(Judge, CallsItInconclusiveWhenTheBoundsSayLittle) {
  Trial trial(R"(
    x = input f32[1]
    big = exp(x)
    y = sin(big)
    output y
    call
      x = [1] values(30.5))");
  trial.set(0, 0.25);
  EXPECT_EQ(trial.judged(), "pass");
  EXPECT_EQ(trial.verdict.inconclusive, 1);
  EXPECT_EQ(trial.verdict.real_data.unjudged, 1);
  trial.set(0, 1.25);
  EXPECT_EQ(trial.judged(), "wrong-value");
}

TEST(Judge, RefusesACallPastTheBudgetBeforeAllocating) {
  const corpus::Case huge = corpus::parse_case(
      "fissure 1\ny = full(f32(1), shape=[1000000, 1000000])\noutput y\ncall\nend\n", "huge");
  const Inputs inputs;
  EXPECT_THROW(Judge(huge.fusion, inputs), UserError);
}

TEST(Reference, FindsOverlapsExactly) {
  const auto objection = [](std::string_view a, std::string_view b) {
    return Trial(fmt::format(R"(
      a = input f32[?, ?]
      b = input f32[?, ?]
      update a = b
      update b = a
      call
        m = storage f32[32] integers(1, 9)
        a = {} in m
        b = {} in m)",
                             a, b))
        .objection();
  };
  EXPECT_EQ(objection("[2, 3] strides=[6, 2]", "[2, 3] strides=[6, 2] offset=1"), "");
  EXPECT_EQ(objection("[3, 2] strides=[2, 3]", "[3, 2] offset=20"), "");
  EXPECT_THAT(objection("[2, 3] strides=[6, 2]", "[2, 3] offset=10"), HasSubstr("same element"));
  EXPECT_THAT(objection("[2, 3] strides=[4, 2]", "[2, 3] offset=20"), HasSubstr("itself"));
  EXPECT_THAT(objection("[2, 3]", "[1, 3] offset=20"), HasSubstr("sizes"));
}

/// Eager's known faults, each with a call that shows it and the result that the bounds want. Eager
/// dispatches on the processor, so not every machine shows each.
struct EagerFault {
  const char* name;
  const char* dtype;
  const char* op;
  const char* x;
  double right;
};

class EagerFaults : public testing::TestWithParam<EagerFault> {};

TEST_P(EagerFaults, AreOverruledByTheBounds) {
  const EagerFault& fault = GetParam();
  Trial trial(fmt::format("x = input {}[64]\ny = {}\noutput y\ncall\nx = [64] values({})",
                          fault.dtype, fault.op, fault.x));
  const double eager = trial.get(0);
  for (int i = 0; i < 64; ++i) trial.set(i, fault.right);
  EXPECT_EQ(trial.judged({.always_bound = true}), "pass");
  if (eager == trial.get(0)) GTEST_SKIP() << "eager is right on this processor";
  EXPECT_GT(trial.verdict.eager_outside_bounds, 0) << eager;
}

INSTANTIATE_TEST_SUITE_P(
    Known, EagerFaults,
    testing::Values(
        EagerFault{"FmodOfAHugeQuotientIsNan", "f32", "fmod(x, 1e-20)", "1e30",
                   std::fmod(1e30F, 1e-20F)},
        EagerFault{"RemainderOfAHugeQuotientIsNan", "f32", "remainder(x, 1e-20)", "1e30",
                   std::fmod(1e30F, 1e-20F)},
        EagerFault{"SqrtMisroundsInF32", "f32", "sqrt(x)", "1.2359766", std::sqrt(1.2359766F)},
        EagerFault{"SqrtMisroundsInF64", "f64", "sqrt(x)", "60.516", std::sqrt(60.516)},
        EagerFault{"Log1pLosesTheLeastSubnormalsSign", "f32", "log1p(x)", "-1e-45", -0x1p-149},
        EagerFault{"ErfcinvHalvesTheLeastSubnormal", "f64", "erfcinv(x)", "5e-324",
                   27.21329321081295},
        EagerFault{"SinhOverflowsEarly", "f32", "sinh(x)", "89.25", std::sinh(89.25)},
        EagerFault{"CoshOverflowsEarly", "f32", "cosh(x)", "89.25", std::cosh(89.25)},
        EagerFault{"F64ToHalfRoundsTwice", "f64", "cast(x, dtype=f16)", "1.00048828126",
                   1 + 0x1p-10}),
    [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace fissure::oracles
