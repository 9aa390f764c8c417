// What the compiler decides at full size. Results are judged elsewhere; nothing runs here.
#include <fissure/executable.h>
#include <fissure/ops.h>
#include <gmock/gmock.h>

#include <bit>
#include <ranges>

#include "compiler/runtime/inspect.h"

namespace fissure {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

struct Decisions {
  std::size_t kernels = 0;
  std::set<std::string> features;
  std::string text;
  std::string cuda;
};

/// For row-major arguments that lie far apart.
Decisions decide(const Fusion& fusion, const std::vector<Dims>& shapes,
                 const Options& options = {}) {
  std::vector<Argument> arguments;
  for (const Dims& sizes : shapes) {
    Dims strides(sizes.size(), 1);
    for (std::size_t i = sizes.size(); i-- > 1;) strides[i - 1] = strides[i] * sizes[i];
    const auto address = static_cast<std::uintptr_t>(arguments.size() + 1) << 40;
    arguments.emplace_back(TensorRef{std::bit_cast<void*>(address), DType::F32, sizes, strides});
  }
  Executable executable(fusion, options);
  const auto sources = sources_for(executable, arguments, {});
  std::string cuda;
  for (const auto& source : sources) cuda += source.text;
  return {sources.size(), features_reached(executable), executable.explain(arguments).text, cuda};
}

Value matrix(Fusion& f) { return f.input(DType::F32, {kSymbolic, kSymbolic}); }

Value spread(Fusion& f, Op reduction, Value x, std::int64_t axis) {
  return f.apply(Op::Broadcast, {f.apply(reduction, {x}, {axis})}, {axis});
}

Fusion softmax() {
  Fusion f;
  const Value x = matrix(f);
  const Value e = ops::exp(f, ops::sub(f, x, spread(f, Op::Max, x, 1)));
  f.output(ops::div(f, e, spread(f, Op::Sum, e, 1)));
  return f;
}

TEST(Decisions, AShortSoftmaxRowStaysInRegisters) {
  const Decisions made = decide(softmax(), {{4096, 1024}});
  EXPECT_EQ(made.kernels, 1);
  EXPECT_THAT(made.features, IsSupersetOf({"reduction:persistent", "vector:4"}));
}

TEST(Decisions, RowsArePrefetchedOnlyWhereFewBlocksHideEachOthersWaits) {
  const Options in_registers{.disabled = {"shared-rows"}};
  EXPECT_THAT(decide(softmax(), {{4096, 32768}}, in_registers).features,
              Contains("reduction:prefetch"));
  EXPECT_THAT(decide(softmax(), {{4096, 1024}}, in_registers).features,
              Not(Contains("reduction:prefetch")));
}

TEST(Decisions, ExponentialsThatAreOnlySummedTakeOnePass) {
  Fusion f;
  const Value x = matrix(f);
  f.output(f.apply(Op::Sum, {ops::exp(f, ops::sub(f, x, spread(f, Op::Max, x, 1)))}, {1}));
  const Decisions made = decide(f, {{4096, 2048}});
  EXPECT_THAT(made.features, Contains("reduction:online-softmax"));
  EXPECT_THAT(made.cuda, HasSubstr("ex2.approx.ftz"));
  EXPECT_THAT(decide(softmax(), {{4096, 2048}}).features,
              Not(Contains("reduction:online-softmax")));
}

TEST(Decisions, AVarianceAlongAnOuterAxisTakesOnePass) {
  const auto features = [](std::int64_t axis) {
    Fusion f;
    const Value x = matrix(f);
    f.output(f.apply(Op::Var, {x, f.constant(std::int64_t{0}, DType::I64)}, {axis}));
    return decide(f, {{4096, 4096}}).features;
  };
  EXPECT_THAT(features(0), Contains("reduction:welford"));
  EXPECT_THAT(features(1), Not(Contains("reduction:welford")));
}

TEST(Decisions, AnUpdateOfAnotherShapeFollowsTheMemoryOfItsKernel) {
  Fusion f;
  const Value x = matrix(f);
  f.output(ops::neg(f, f.apply(Op::Permute, {x}, {1, 0})));
  f.update(x, matrix(f));
  const Decisions made = decide(f, {{4096, 1024}, {4096, 1024}});
  EXPECT_EQ(made.kernels, 1);
  EXPECT_THAT(made.features, Not(Contains("scheduler:transpose")));
}

TEST(Decisions, OnlyAShortSplitReductionEndsBehindAGridBarrier) {
  Fusion f;
  f.output(f.apply(Op::Sum, {matrix(f)}, {0, 1}));
  EXPECT_THAT(decide(f, {{1024, 1024}}, {.disabled = {"cluster"}}).features,
              Contains("launch:grid-barrier"));
  EXPECT_EQ(decide(f, {{16384, 16384}}).kernels, 2);
}

TEST(Decisions, AnUpdateThatChangesNothingIsNoKernel) {
  Fusion f;
  const Value x = matrix(f);
  f.update(x, f.apply(Op::Permute, {f.apply(Op::Permute, {x}, {1, 0})}, {1, 0}));
  EXPECT_EQ(decide(f, {{64, 32}}).kernels, 0);
}

TEST(Decisions, AScanLeavesATransposeToAnotherKernel) {
  Fusion f;
  f.output(f.apply(Op::Cumsum, {matrix(f)}, {0}), Dims{1, 0});
  EXPECT_THAT(decide(f, {{4096, 4096}}).features, Contains("scheduler:transpose"));
}

TEST(Decisions, LongRowsThatAreOnlySummedLeaveTheCacheAlone) {
  Fusion f;
  f.output(f.apply(Op::Sum, {matrix(f)}, {1}));
  EXPECT_THAT(decide(f, {{4096, 8192}}).features, Contains("reduction:transient"));
  EXPECT_THAT(decide(f, {{4096, 1024}}).features, Not(Contains("reduction:transient")));
}

TEST(Decisions, ASquareInputIsLoadedNoMoreOftenThanAnother) {
  Fusion f;
  const Value x = matrix(f);
  const Value sum = ops::add(f, x, matrix(f));
  const Value centred = ops::sub(f, sum, spread(f, Op::Sum, sum, 1));
  f.output(ops::mul(f, centred, f.input(DType::F32, {1, kSymbolic})));
  const auto loads = [&](std::int64_t rows) {
    const std::string text = decide(f, {{rows, 2048}, {rows, 2048}, {1, 2048}}).cuda;
    return std::ranges::distance(text | std::views::split(std::string_view("= ld_")));
  };
  EXPECT_GT(loads(4096), 3);
  EXPECT_EQ(loads(2048), loads(4096));
}

TEST(Decisions, RowsShareTheLoadOfALargeBroadcastOperand) {
  Fusion f;
  const Value x = matrix(f);
  f.output(ops::add(f, x, f.input(DType::F32, {1, kSymbolic})));
  EXPECT_THAT(decide(f, {{64, 1 << 20}, {1, 1 << 20}}).features, Contains("pointwise:rows"));
  EXPECT_THAT(decide(f, {{1 << 20, 64}, {1, 64}}).features, Not(Contains("pointwise:rows")));
}

TEST(Decisions, AnOddRowKeepsItsVectors) {
  EXPECT_THAT(decide(softmax(), {{4096, 1025}}).features,
              IsSupersetOf({"reduction:peeled", "vector:4"}));
}

TEST(Decisions, FewLongSoftmaxRowsAreSplitAndSummedInOnePass) {
  const Decisions made = decide(softmax(), {{4, 1 << 22}});
  EXPECT_THAT(made.features, IsSupersetOf({"reduction:split", "reduction:online-softmax"}));
  EXPECT_THAT(made.text, HasSubstr("cut because it reads a reduction that is better split"));
}

TEST(Decisions, ALongRowIsReadOnceByAClusterIfTheDeviceHasThem) {
  const Decisions made = decide(softmax(), {{1024, 131072}});
  EXPECT_EQ(made.kernels, 1);
  EXPECT_THAT(made.features, Contains("reduction:cluster"));
  EXPECT_THAT(made.features, Not(Contains("reduction:streamed")));
  const Options without{.device = DeviceDescription{.cluster_blocks = 1}};
  EXPECT_THAT(decide(softmax(), {{1024, 131072}}, without).features,
              Not(Contains("reduction:cluster")));
}

TEST(Decisions, ALongScanIsOneKernel) {
  Fusion f;
  f.output(f.apply(Op::Cumsum, {matrix(f)}, {1}));
  const Decisions made = decide(f, {{2, 1 << 24}});
  EXPECT_EQ(made.kernels, 1);
  EXPECT_THAT(made.features, Contains("scan:split"));
}

TEST(Decisions, SmallUnrelatedKernelsShareALaunch) {
  Fusion f;
  std::vector<Dims> shapes;
  for (std::int64_t i = 0; i < 24; ++i) {
    f.output(ops::neg(f, matrix(f)));
    shapes.push_back({8 + i, 1024});
  }
  EXPECT_EQ(decide(f, shapes).kernels, 1);
  EXPECT_EQ(decide(f, shapes, {.disabled = {"horizontal"}}).kernels, 24);
}

TEST(Decisions, APoolingWindowIsPointwiseWork) {
  Fusion f;
  f.output(f.apply(Op::Sum, {f.input(DType::F32, {4096, 2, 64, 2})}, {1, 3}));
  EXPECT_THAT(decide(f, {{4096, 2, 64, 2}}).features,
              IsSupersetOf({"scheduler:pointwise", "vector:4"}));
}

TEST(Decisions, ACheapBroadcastOperandIsComputedWhereItIsRead) {
  Fusion f;
  const Value x = matrix(f);
  const Value bias = ops::neg(f, f.input(DType::F32, {1, kSymbolic}));
  f.output(ops::add(f, x, bias));
  EXPECT_EQ(decide(f, {{16384, 8192}, {1, 8192}}).kernels, 1);
}

TEST(Decisions, ACostlyBroadcastOperandIsStoredOnlyWhenThatSavesTime) {
  Fusion f;
  const Value x = matrix(f);
  const Value bias = ops::lgamma(f, f.input(DType::F32, {1, kSymbolic}));
  f.output(ops::add(f, x, bias));
  EXPECT_EQ(decide(f, {{16384, 8192}, {1, 8192}}).kernels, 2);
  EXPECT_EQ(decide(f, {{16, 8}, {1, 8}}).kernels, 1);
}

TEST(Decisions, DisagreeingLayoutsAreTiled) {
  Fusion f;
  const Value a = matrix(f);
  f.output(ops::add(f, a, f.apply(Op::Permute, {matrix(f)}, {1, 0})));
  EXPECT_THAT(decide(f, {{512, 256}, {256, 512}}).features, Contains("scheduler:transpose"));
}

TEST(Decisions, ATransposeIsTiledEvenIfAReshapeMergesItsAxes) {
  Fusion f;
  f.output(ops::reshape(f, ops::neg(f, f.apply(Op::Permute, {matrix(f)}, {1, 0})), {-1}));
  EXPECT_THAT(decide(f, {{512, 256}}).features, Contains("transpose:split-axes"));
}

TEST(Decisions, AShortFastestAxisSharesItsEdgeWithTheNext) {
  Fusion f;
  f.output(ops::neg(f, f.input(DType::F32, {2, 4096, 64})), Dims{2, 1, 0});
  EXPECT_THAT(decide(f, {{2, 4096, 64}}).features, Contains("scheduler:transpose"));
}

TEST(Decisions, PlanesAreInterleavedByOneThread) {
  Fusion f;
  f.output(ops::neg(f, f.input(DType::F32, {4, 65536})), Dims{1, 0});
  const Decisions made = decide(f, {{4, 65536}});
  EXPECT_THAT(made.features, IsSupersetOf({"scheduler:pointwise", "vector:4"}));
  EXPECT_THAT(made.cuda, Not(HasSubstr("st_u32")));
}

TEST(Decisions, ALargeTransposedResultIsNotStoredByItsReduction) {
  Fusion f;
  const Value x = matrix(f);
  f.output(ops::sub(f, x, spread(f, Op::Sum, x, 1)), Dims{1, 0});
  EXPECT_THAT(decide(f, {{4096, 1024}}).features, Contains("scheduler:transpose"));
  EXPECT_THAT(decide(f, {{64, 64}}).features, Not(Contains("scheduler:transpose")));
}

TEST(Decisions, ManyTinyRowsGetFewThreads) {
  EXPECT_THAT(decide(softmax(), {{1 << 22, 3}}).text,
              testing::ContainsRegex("; (1 threads .* 4 x|2 threads .* 2 x|4 threads .* 1 x)"));
}

TEST(Decisions, RowsAndColumnsAreReducedInOnePassInEitherOrder) {
  for (const std::int64_t first : {0, 1}) {
    Fusion f;
    const Value x = matrix(f);
    f.output(f.apply(Op::Sum, {x}, {first}));
    f.output(f.apply(Op::Sum, {x}, {1 - first}));
    EXPECT_THAT(decide(f, {{8192, 1024}}).features, Contains("scheduler:inner-outer")) << first;
  }
}

TEST(Decisions, AnUpdateIsDeferredOnlyIfOtherThreadsReadItsTarget) {
  for (const bool transposed : {false, true}) {
    Fusion f;
    const Value x = matrix(f);
    f.update(x, ops::neg(f, transposed ? f.apply(Op::Permute, {x}, {1, 0}) : x));
    const Decisions made = decide(f, {{64, 64}});
    EXPECT_EQ(made.kernels, transposed ? 2 : 1);
    EXPECT_THAT(made.features, Contains(transposed ? "update:deferred" : "update:direct"));
  }
}

TEST(Decisions, AnIntermediateAloneCanNeedWideIndices) {
  Fusion f;
  const Value a = matrix(f);
  f.output(f.apply(Op::Sum, {ops::mul(f, a, matrix(f))}, {0, 1}));
  EXPECT_THAT(decide(f, {{1 << 20, 1}, {1, 1 << 20}}).features, Contains("index:64"));
  EXPECT_THAT(decide(f, {{1 << 10, 1}, {1, 1 << 10}}).features, Not(Contains("index:64")));
}

}  // namespace
}  // namespace fissure
