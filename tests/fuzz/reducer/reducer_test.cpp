#include "fuzz/reducer/reducer.h"

#include <gmock/gmock.h>

#include <utility>

#include "case_format/data.h"
#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "fuzz/generator/call_shapes.h"
#include "fuzz/generator/features.h"
#include "fuzz/generator/generator.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;

std::int64_t most_elements(const Case& test_case) {
  std::int64_t most = 0;
  for (const corpus::Call& call : test_case.calls) {
    if (call.must_refuse) continue;
    for (const Concrete& value : call_shapes(test_case.fusion, call)) {
      most = std::max(most, corpus::element_count(value.sizes));
    }
  }
  return most;
}

Predicate has_feature(const std::string& feature) {
  return [=](const Case& candidate) { return case_features(candidate).contains(feature); };
}

Case first_case_with(const Predicate& predicate, std::uint64_t seed = 1) {
  for (int i = 0;; ++i) {
    Case test_case = generate(seed, i);
    if (test_case.fusion.op_count() >= 10 && predicate(test_case)) return test_case;
  }
}

// A slice, with this many elements, of a reshape of a permute.
Predicate slices_a_transpose(std::int64_t least_elements) {
  return [=](const Case& candidate) {
    const Fusion& fusion = candidate.fusion;
    const std::vector<Concrete> shapes = call_shapes(fusion, candidate.calls[0]);
    for (std::size_t id = 0; id < shapes.size(); ++id) {
      const Node& slice = fusion.nodes()[id];
      if (slice.op != Op::Slice || corpus::element_count(shapes[id].sizes) < least_elements)
        continue;
      const Node& reshape = fusion[slice.operands[0]];
      if (reshape.op == Op::Reshape && fusion[reshape.operands[0]].op == Op::Permute) return true;
    }
    return false;
  };
}

TEST(Reducer, LeavesOneSmallOpOfAnyCaseThatHasIt) {
  for (const OpInfo& row : all_ops()) {
    if (row.op < Op::Where || row.op == Op::Size) continue;
    const Predicate fails = has_feature(fmt::format("op:{}", row.name));
    const Reduction result = reduce(first_case_with(fails, static_cast<int>(row.op)), fails);
    SCOPED_TRACE(print_case(result.reduced));
    EXPECT_TRUE(result.minimal);
    EXPECT_TRUE(fails(result.reduced));
    EXPECT_EQ(result.reduced.fusion.op_count(), 1);
    EXPECT_EQ(result.reduced.calls.size(), 1);
    EXPECT_LE(most_elements(result.reduced), 4);
    EXPECT_FALSE(result.reduced.options.device);
  }
}

TEST(Reducer, KeepsWhatAFailureNeedsOfLayoutsAndCalls) {
  for (const std::string feature : {"layout:gaps", "layout:split", "layout:misaligned",
                                    "layout:expanded", "alias:shared-target", "call:other-sizes",
                                    "call:other-strides", "call:must-refuse", "size:0"}) {
    const Predicate fails = has_feature(feature);
    const Case reduced = reduce(first_case_with(fails), fails).reduced;
    SCOPED_TRACE(print_case(reduced));
    EXPECT_TRUE(fails(reduced));
    EXPECT_LE(reduced.fusion.op_count(), 1);
    EXPECT_LE(reduced.calls.size(), 2);
    EXPECT_LE(most_elements(reduced), 8);
  }
}

TEST(Reducer, EveryCandidateIsAValidCase) {
  for (int i = 0; i < 60; ++i) {
    int asked = 0;
    const auto sometimes = [&](const Case& candidate) {
      const std::string text = print_case(candidate);
      EXPECT_NO_THROW(corpus::parse_case(text, "candidate")) << text;
      for (const corpus::Call& call : candidate.calls) {
        EXPECT_NE(is_valid_call(candidate.fusion, call), call.must_refuse) << text;
      }
      return ++asked % 23 == 0;
    };
    reduce(generate(2, i, {.max_ops = 12, .max_calls = 3}), sometimes, {.attempts = 200});
  }
}

TEST(Reducer, ShrinksRelatedSizesTogetherBeforeItTriesAnythingLarge) {
  const Case rotary = corpus::load_case("corpus/large/rotary-embedding.fusion");
  std::int64_t largest_tried = 0;
  const Case reduced = reduce(rotary, [&](const Case& candidate) {
                         largest_tried = std::max(largest_tried, most_elements(candidate));
                         return slices_a_transpose(1000)(candidate);
                       }).reduced;
  EXPECT_LE(largest_tried, most_elements(rotary) / 1000);
  EXPECT_EQ(reduced.fusion.op_count(), 3);
  EXPECT_LE(most_elements(reduced), 2048);
}

TEST(Reducer, SizesFollowThroughSlicesCatAndPad) {
  const Case halves = corpus::parse_case(R"(fissure 1
    x = input f32[6, 1024]
    y = input f32[2052, 3]
    low = slice(x, axes=[1], start=[0], stop=[512])
    high = slice(x, axes=[1], start=[512], stop=[1024])
    swapped = cat(high, low, axis=1)
    total = add(x, swapped)
    padded = pad(total, 0, axes=[1], before=[1], after=[1])
    tall = reshape(padded, shape=[2052, 3])
    z = mul(tall, y)
    output z
    call
      x = [6, 1024] integers(0, 9)
      y = [2052, 3] integers(0, 9)
    end)",
                                         "halves");
  const Case reduced = reduce(halves, [](const Case& candidate) {
                         return candidate.fusion.op_count() == 7;
                       }).reduced;
  EXPECT_LE(most_elements(reduced), 24) << print_case(reduced);
}

TEST(Reducer, DropsAxesOfSizeOne) {
  const Predicate fails = has_feature("pair:permute>sum");
  const Case reduced = reduce(first_case_with(fails), fails).reduced;
  EXPECT_EQ(reduced.fusion.nodes()[0].rank(), 1) << print_case(reduced);
}

TEST(Reducer, ReplacesTheOpsThatMakeANanByOne) {
  const Case failing = corpus::parse_case(R"(fissure 1
    x = input f32[4]
    y = rsqrt(x)
    z = maximum(y, 1)
    output z
    call
      x = [4] integers(-9, -1)
    end)",
                                          "test");
  const Predicate takes_maximum_of_nan = [](const Case& candidate) {
    const std::set<std::string> features = case_features(candidate);
    return features.contains("op:maximum") &&
           (features.contains("op:rsqrt") ||
            print_case(candidate).find("values(nan)") != std::string::npos);
  };
  const Case reduced = reduce(failing, takes_maximum_of_nan).reduced;
  EXPECT_EQ(reduced.fusion.op_count(), 1);
  EXPECT_TRUE(case_features(reduced).contains("data:special"));
}

TEST(Reducer, BatchesGiveWhatSingleTriesGive) {
  const Predicate fails = has_feature("pair:reshape>slice");
  const Case failing = first_case_with(fails);
  std::size_t longest = 0;
  const auto first_failing = [&](std::span<const Case> candidates) -> std::optional<std::size_t> {
    longest = std::max(longest, candidates.size());
    const auto found = std::ranges::find_if(candidates, fails);
    if (found == candidates.end()) return std::nullopt;
    return found - candidates.begin();
  };
  EXPECT_EQ(print_case(reduce_in_batches(failing, first_failing, {.batch = 5}).reduced),
            print_case(reduce(failing, fails).reduced));
  EXPECT_EQ(longest, 5);
}

TEST(Reducer, StopsAtItsBudgetWithTheBestSoFar) {
  const Predicate fails = has_feature("op:sum");
  const Case failing = first_case_with(fails);
  std::string best;
  const Reduction result = reduce(
      failing, fails,
      {.attempts = 3, .on_progress = [&](const Case& better) { best = print_case(better); }});
  EXPECT_EQ(result.attempts, 3);
  EXPECT_FALSE(result.minimal);
  EXPECT_EQ(print_case(result.reduced), best);
  EXPECT_EQ(reduce(failing, fails, {.time = {}}).attempts, 0);
  EXPECT_EQ(reduce(failing, fails, {.interrupted = [] { return true; }}).attempts, 0);
}

TEST(Reducer, ReportsEachAttemptBeforeItIsMade) {
  const Predicate fails = has_feature("op:sum");
  std::vector<Attempt> reports;
  const auto reported = [&](const Case& candidate) {
    EXPECT_EQ(reports.back().earlier + 1, std::ssize(reports));
    EXPECT_EQ(reports.back().ops, candidate.fusion.op_count());
    return fails(candidate);
  };
  const Reduction result = reduce(first_case_with(fails), reported,
                                  {.on_attempt = [&](auto& now) { reports.push_back(now); }});
  EXPECT_EQ(result.attempts, std::ssize(reports));
}

TEST(Reducer, TriesNothingOnceItsBudgetHasEndedWhileACandidateWasMade) {
  const Case failing = generate(3, 0);
  for (int looks = 1; looks < 12; ++looks) {
    int left = looks;
    int looked_before = looks;
    const auto never = [&](const Case&) {
      // One look before the candidate was made, and one after.
      EXPECT_GE(std::exchange(looked_before, left) - left, 2);
      return false;
    };
    reduce(failing, never, {.interrupted = [&] { return left-- <= 0; }});
  }
}

const Case& large_lookup() {
  static const Case kCase = corpus::parse_case(R"(fissure 1
    scores = input f32[4096, 32768]
    labels = input i64[4096, 1]
    keep = ne(labels, -100)
    safe = where(keep, labels, 0)
    picked = take_along_axis(scores, safe, axis=1)
    output picked
    call
      scores = [4096, 32768] uniform(-3, 3)
      labels = [4096, 1] integers(0, 32767)
    end)",
                                               "large");
  return kCase;
}

TEST(SmallSizes, AreTriedFromTheSmallestUpUntilOneFails) {
  std::vector<std::int64_t> tried;
  const std::optional<Case> found = fail_at_small_sizes(large_lookup(), [&](const Case& capped) {
    const std::int64_t classes = capped.fusion.nodes()[0].shape[1];
    EXPECT_LT(capped.calls[0].storages[1].data.high, classes);
    tried.push_back(most_elements(capped));
    return classes > 10;
  });
  EXPECT_THAT(tried, testing::ElementsAre(4, 16, 64, 256));
  EXPECT_EQ(most_elements(found.value()), 256);
}

TEST(SmallSizes, RunOnATinyDeviceBeforeAnythingSlowAndNeverInFull) {
  std::int64_t largest = 0;
  bool on_tiny_device = false;
  EXPECT_FALSE(fail_at_small_sizes(large_lookup(), [&](const Case& capped) {
    on_tiny_device |= capped.options.device.has_value();
    largest = std::max(largest, most_elements(capped));
    EXPECT_TRUE(on_tiny_device || largest <= 1 << 22);
    return false;
  }));
  EXPECT_EQ(largest, most_elements(large_lookup()) / 2);
}

TEST(SmallSizes, AreNotTriedIfTheyLeaveTheCaseAboutAsLarge) {
  const Case padded = corpus::parse_case(R"(fissure 1
    x = input f32[4096]
    y = pad(x, 0, axes=[0], before=[0], after=[100000000])
    output y
    call
      x = [4096] integers(0, 9)
    end)",
                                         "padded");
  EXPECT_FALSE(fail_at_small_sizes(padded, [](const Case&) { return true; }));
}

TEST(SmallSizes, AreNotTriedForASmallCaseOrPastTheBudget) {
  const Predicate always = [](const Case&) { return true; };
  EXPECT_FALSE(fail_at_small_sizes(first_case_with(always), always));
  EXPECT_FALSE(fail_at_small_sizes(large_lookup(), always, {.time = {}}));
}

TEST(Reducer, ACandidateThatIsRefusedDoesNotFail) {
  const Case failing = generate(3, 0);
  const Reduction result = reduce(failing, [](const Case&) -> bool { refuse("not this one"); });
  EXPECT_EQ(print_case(result.reduced), print_case(failing));
  EXPECT_GT(result.attempts, 0);
}

}  // namespace
}  // namespace fissure::fuzz
