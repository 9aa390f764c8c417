#include "fuzz/faults/faults.h"

#include <gmock/gmock.h>

#include "fuzz/targets/check.h"

namespace fissure::faults {
namespace {

using testing::HasSubstr;

// For each fault, a regression case that meets its trigger.
const std::map<std::string_view, std::string> kWitnesses = {
    {"inplace-dense-strides", "update-keeps-target-strides"},
    {"update-under-broadcast", "update-from-its-own-first-row"},
    {"update-under-shifted-read", "update-reads-own-transpose"},
    {"update-before-later-reader", "update-is-source-of-later-update"},
    {"update-under-overlapping-input", "plan-reuse-sees-shared-memory"},
    {"view-update-skipped", "update-without-arithmetic"},
    {"misaligned-update-lost", "update-of-misaligned-target"},
    {"no-op-returns-input", "identity-outputs-are-new-tensors"},
    {"outputs-by-value", "outputs-keep-their-positions"},
    {"allocation-is-permutation", "split-allocation-across-segments-fixed-size"},
    {"intermediate-loses-order", "axis-order-across-segments"},
    {"order-counts-reduced-axes", "axis-order-of-reduction-result"},
    {"axes-collapse-over-gap", "axes-do-not-collapse-over-gaps"},
    {"view-ignores-offset", "view-output-keeps-input-offset"},
    {"cut-slice-taken-for-dense", "slice-of-odd-rows-across-segments"},
    {"vector-ignores-address", "misaligned-input-after-aligned-call"},
    {"alignment-from-one-slice", "slices-with-mixed-alignment"},
    {"vector-width-without-gcd", "slice-of-odd-rows-across-segments"},
    {"tile-counts-unit-axis", "transpose-beside-unit-axes"},
    {"transpose-rejects-resize", "rotary-embedding"},
    {"pad-of-unit-axis", "pad-of-unit-and-expanded-axes"},
    {"pad-after-long-reduction", "pad-after-split-reduction"},
    {"slice-of-expanded-axis", "slice-of-zero-stride-input"},
    {"slice-bounds-unclamped", "slice-bounds-wrap-and-clamp"},
    {"resized-axis-is-no-broadcast", "axis-resized-to-one-stretches"},
    {"inner-split-untested", "nondividing-tiles-count-each-element-once"},
    {"tile-tests-last-index", "pad-of-unit-and-expanded-axes"},
    {"negative-terms-misdivided", "negative-index-terms-through-reshape"},
    {"accumulator-outlives-row", "one-block-reduces-rows-in-turn"},
    {"reduction-forgets-expansion", "reduction-of-expanded-input"},
    {"late-unit-axis-reduced", "reduction-over-axes-that-turn-out-unit"},
    {"one-size-per-broadcast", "one-broadcast-two-sizes"},
    {"empty-operand-gives-zeros", "empty-operands-beside-live-ones"},
    {"reuse-ignores-strides", "plan-reuse-sees-strides-and-scalars"},
    {"reuse-ignores-scalars", "plan-reuse-sees-strides-and-scalars"},
    {"reuse-ignores-overlap", "plan-reuse-sees-shared-memory"},
    {"reuse-ignores-alignment", "misaligned-input-after-aligned-call"},
    {"reuse-ignores-assumptions", "plan-reuse-sees-strides-and-scalars"},
    {"stale-launch-shape", "launch-follows-each-call"},
    {"index-width-from-inputs", "wide-index-for-output-and-intermediate"},
    {"grid-limit-unchecked", "more-tiles-than-the-grid-holds"},
    {"scratch-reused-without-barrier", "one-block-reduces-rows-in-turn"},
    {"idle-threads-contribute", "idle-threads-give-the-identity"},
    {"finite-identity", "extremes-of-infinite-rows"},
    {"variance-divisor-unclamped", "variance-divisor-stops-at-zero"},
    {"shared-work-buffer", "two-split-reductions-keep-their-partials-apart"},
    {"half-intermediates", "segment-boundary-adds-no-rounding"},
    {"later-segment-loses-scalars", "reduction-of-expanded-input"},
    {"lossy-casts-folded", "lossy-cast-chains-are-kept"},
    {"maximum-by-comparison", "extremes-propagate-nan"},
    {"constants-in-32-bits", "constants-keep-type-and-digits"},
    {"table-taken-for-row-major", "lookup-in-strided-and-stretched-operands"},
    {"split-scan-rejects-broadcast", "long-scan-of-broadcast-operand"},
    {"draw-follows-schedule", "draws-follow-their-elements"},
    {"scatter-without-atomics", "repeated-indices-accumulate"},
    {"group-ends-shifted", "groups-end-where-they-say"},
    {"bytes-sign-extended", "small-integers-wrap-and-widen"},
    {"fp8-in-other-format", "casts-to-8-bit-floats"},
    {"imaginary-part-by-stride", "complex-parts-under-strides"},
    {"cluster-left-early", "row-across-a-cluster"},
    {"cluster-barrier-too-narrow", "row-across-a-cluster"},
    {"copies-not-awaited", "row-across-a-cluster"},
    {"pipeline-one-row-ahead", "columns-of-wide-rows"},
    {"scan-reads-totals-early", "split-scans-in-one-pass"},
    {"grid-not-resident", "split-sum-and-epilogue-in-one-launch"},
    {"states-read-through-cache", "split-sum-and-epilogue-in-one-launch"},
    {"side-by-side-short-grid", "unrelated-kernels-share-a-launch"},
    {"narrow-kernel-waits-for-all", "unrelated-kernels-share-a-launch"},
    {"unroll-rejects-window", "windows-and-halves-are-unrolled"},
    {"halves-store-one-value", "windows-and-halves-are-unrolled"},
};

std::string failure(corpus::Case test_case, const std::vector<std::string>& faults) {
  test_case.options.hook = plant(faults);
  return fuzz::check(test_case, fuzz::DeviceKind::Simulator);
}

corpus::Case witness(std::string_view fault) {
  return corpus::load_case("corpus/regressions/" + kWitnesses.at(fault) + ".fusion");
}

TEST(Faults, EachBreaksARegressionCaseThatPassesWithoutIt) {
  ASSERT_EQ(all().size(), kWitnesses.size());
  for (const Fault& fault : all()) {
    EXPECT_EQ(failure(witness(fault.name), {}), "") << fault.name;
    EXPECT_NE(failure(witness(fault.name), {std::string(fault.name)}), "") << fault.name;
  }
}

TEST(Faults, NoneShowsInAnOrdinaryFusion) {
  const corpus::Case ordinary = corpus::parse_case(R"(fissure 1
    x = input f32[?, 256] contiguous
    w = input f32[256] contiguous
    row = broadcast(w, axes=[0])
    scaled = mul(x, row)
    total = sum(scaled, axes=[1])
    totals = broadcast(total, axes=[1])
    centred = sub(scaled, totals)
    y = maximum(centred, 2)
    update x = y
    output total
    call
      x = [8, 256] integers(-4, 4)
      w = [256] integers(-4, 4, seed=1)
    call
      x = [8, 256] integers(-4, 4, seed=2)
      w = [256] integers(-4, 4, seed=3)
    end)",
                                                   "ordinary");
  for (const Fault& fault : all()) {
    EXPECT_EQ(failure(ordinary, {std::string(fault.name)}), "") << fault.name;
  }
}

TEST(Faults, CanBePlantedTogether) {
  const std::vector<std::string> both = {"inplace-dense-strides", "transpose-rejects-resize"};
  EXPECT_NE(failure(witness(both[0]), both), "");
  EXPECT_THAT(failure(witness(both[1]), both), HasSubstr("neither a split nor a merge"));
}

TEST(Faults, AnUnknownNameIsRefused) {
  EXPECT_EQ(plant({}), nullptr);
  EXPECT_THAT([] { plant({"no-such-fault"}); },
              testing::ThrowsMessage<UserError>(HasSubstr("'no-such-fault'")));
}

}  // namespace
}  // namespace fissure::faults
