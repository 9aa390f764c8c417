// Calls that are bounded in pieces. Small ones stand in for them, under a small effort.
#include <ATen/Context.h>
#include <gtest/gtest.h>

#include "fuzz/generator/generator.h"
#include "oracles/bounds.h"
#include "tests/oracles/trial.h"

namespace fissure::oracles {
namespace {

TEST(LargeCalls, AnyElementsGetTheBoundsThatTheWholeCallGivesThem) {
  for (int i = 0; i < 300; ++i) {
    const corpus::Case test_case = fuzz::generate(9, i, {.max_ops = 10, .max_elements = 256});
    if (test_case.calls[0].must_refuse) continue;
    const Inputs inputs = inputs_of(test_case.calls[0]);
    const Reference reference(test_case.fusion, inputs, INT64_MAX);
    const Contract contract;
    CallBounds whole(test_case.fusion, inputs, reference, contract, INT64_MAX);
    CallBounds in_pieces(test_case.fusion, inputs, reference, contract, -1);
    for (const Value result : results_of(test_case.fusion)) {
      const std::int64_t count = element_count(reference.sizes(result));
      if (count == 0) continue;
      const Positions some(Dims{count - 1, i % count, count / 2, i % count});
      const SharedBounds expected = whole.at(result, some);
      const SharedBounds found = in_pieces.at(result, some);
      for (std::size_t j = 0; j < some.size(); ++j) {
        ASSERT_TRUE((*found)[j].holds((*expected)[j]) && (*expected)[j].holds((*found)[j]))
            << print_case(test_case);
      }
    }
  }
}

struct NudgedSums : Trial {
  NudgedSums()
      : Trial(R"(
    x = input f32[?, 64]
    y = sum(x, axes=[1])
    output y
    call
      x = [5000, 64] uniform(1, 2))") {
    for (int i = 0; i < 5000; ++i) set(i, std::nextafter(static_cast<float>(get(i)), 0.0F));
  }
};

TEST(LargeCalls, ARightResultPassesAndOneWrongElementIsFoundWithLittleEffort) {
  const JudgeSettings little = {.effort = {.whole = 0, .depth = 1000, .breadth = 1000}};
  NudgedSums trial;
  EXPECT_EQ(trial.judged(little), "pass");
  EXPECT_EQ(trial.verdict.inconclusive, 0);
  trial.set(4321, trial.get(4321) + 0.01);
  EXPECT_EQ(trial.judged(little), "wrong-value");
}

TEST(LargeCalls, WhatIsTooCostlyToBoundIsUnjudgedRatherThanWrong) {
  NudgedSums trial;
  EXPECT_EQ(trial.judged({.effort = {.whole = 0, .depth = 10, .breadth = 10}}), "pass");
  EXPECT_EQ(trial.verdict.inconclusive, 1);
}

TEST(LargeCalls, ALongScanThatIsReadInPiecesIsBoundedOnce) {
  Trial trial(R"(
    x = input f32[?]
    s = cummax(x, axis=0)
    y = sum(s, axes=[0])
    output y
    call
      x = [400000] integers(0, 9))");
  trial.set(0, trial.get(0) + 1);
  EXPECT_EQ(trial.judged({.effort = {.whole = 0, .depth = 4'000'000}}), "wrong-value");
}

TEST(Products, MayCutTheirOperandsToTf32OnlyWhereTorchLetsThem) {
  Trial trial(R"(
    a = input f32[1, 1]
    y = matmul(a, a)
    output y
    call
      a = [1, 1] values(1.0007))");
  const auto judged = [&](double product, at::Float32Precision precision) {
    const auto cuda = at::Float32Backend::CUDA;
    const auto usual = at::globalContext().float32Precision(cuda, at::Float32Op::MATMUL);
    at::globalContext().setFloat32Precision(cuda, at::Float32Op::MATMUL, precision);
    trial.set(0, product);
    const std::string_view kind = trial.judged();
    at::globalContext().setFloat32Precision(cuda, at::Float32Op::MATMUL, usual);
    return kind;
  };
  EXPECT_EQ(judged(1, at::Float32Precision::IEEE), "wrong-value");
  EXPECT_EQ(judged(1, at::Float32Precision::TF32), "pass");
  EXPECT_EQ(judged((1 + 0x1p-10) * (1 + 0x1p-10), at::Float32Precision::TF32), "pass");
  EXPECT_EQ(judged(1.003, at::Float32Precision::TF32), "wrong-value");
}

}  // namespace
}  // namespace fissure::oracles
