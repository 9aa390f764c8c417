#include "fuzz/generator/generator.h"

#include <gmock/gmock.h>

#include <random>

#include "case_format/data.h"
#include "compiler/graph/arithmetic.h"
#include "fuzz/generator/call_shapes.h"
#include "fuzz/generator/features.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;
using testing::IsEmpty;

void expect_within(const Case& test_case, const GeneratorSettings& settings) {
  EXPECT_LE(test_case.fusion.op_count(), settings.max_ops);
  EXPECT_LE(test_case.calls.size(), settings.max_calls);
  for (const corpus::Call& call : test_case.calls) {
    ASSERT_EQ(is_valid_call(test_case.fusion, call), !call.must_refuse) << print_case(test_case);
    if (call.must_refuse) continue;
    for (const Concrete& value : call_shapes(test_case.fusion, call)) {
      ASSERT_LE(value.sizes.size(), settings.max_rank);
      ASSERT_LE(corpus::element_count(value.sizes), settings.max_elements);
    }
  }
}

std::set<std::string> features_of_cases(int count, const GeneratorSettings& settings) {
  std::set<std::string> features;
  for (int i = 0; i < count; ++i) features.merge(case_features(generate(1, i, settings)));
  return features;
}

TEST(Generator, CallsAreValidUnlessMarkedAndStayWithinTheLimits) {
  for (const GeneratorSettings& settings :
       {GeneratorSettings(), GeneratorSettings{.max_ops = 1, .max_calls = 1, .max_rank = 0},
        GeneratorSettings{.max_ops = 8, .max_calls = 2, .max_rank = 2, .max_elements = 1},
        GeneratorSettings{.max_ops = 150, .max_elements = 1 << 20},
        // Whether targets overlap is found by listing their elements.
        GeneratorSettings{
            .max_ops = 150, .max_elements = 1LL << 32, .without = {Trait::Updates}}}) {
    for (int i = 0; i < 500; ++i) expect_within(generate(2, i, settings), settings);
  }
}

TEST(Generator, AnyBytesGiveAValidCase) {
  std::mt19937 random(3);
  for (int i = 0; i < 500; ++i) {
    std::vector<std::uint8_t> bytes(random() % 600);
    for (std::uint8_t& byte : bytes) byte = i % 3 == 0 ? 255 - random() % 2 : random();
    expect_within(generate_from_bytes(bytes), {});
  }
}

TEST(Generator, NoChoicesGiveOneOpAndOnePlainCall) {
  const Case simplest = generate_from_bytes({});
  EXPECT_EQ(simplest.fusion.op_count(), 1);
  EXPECT_EQ(simplest.calls.size(), 1);
  EXPECT_FALSE(simplest.options.device);
}

TEST(Generator, APrintedCaseParsesToTheSameCase) {
  for (int i = 0; i < 1000; ++i) {
    const Case original = generate(4, i);
    const std::string text = print_case(original);
    const Case parsed = corpus::parse_case(text, "generated");
    ASSERT_EQ(print_case(parsed), text);
    const auto same_node = [](const Node& a, const Node& b) {
      return std::tie(a.op, a.dtype, a.shape, a.operands, a.attributes) ==
                 std::tie(b.op, b.dtype, b.shape, b.operands, b.attributes) &&
             to_bits(a.constant, a.dtype) == to_bits(b.constant, b.dtype);
    };
    ASSERT_TRUE(std::ranges::equal(parsed.fusion.nodes(), original.fusion.nodes(), same_node))
        << text;
    ASSERT_TRUE(std::ranges::equal(parsed.fusion.inputs(), original.fusion.inputs())) << text;
    ASSERT_TRUE(std::ranges::equal(parsed.fusion.outputs(), original.fusion.outputs())) << text;
    ASSERT_EQ(parsed.options.device, original.options.device);
  }
}

// The digest changes with any change to the generator, and must not change with the compiler or
// the machine. Options are left out, since they follow the compiler's list of switches.
TEST(Generator, ASeedGivesTheSameCasesEverywhere) {
  std::uint64_t digest = 0;
  for (int i = 0; i < 2000; ++i) {
    for (const char c : print_case(generate(5, i, {.without = {Trait::CompileOptions}}))) {
      digest = digest * 1'000'003 + c;
    }
  }
  EXPECT_EQ(digest, 10873285667702961303U);
}

TEST(Generator, ReachesEveryFeatureAndMostPairsOfOps) {
  const std::set<std::string> reached = features_of_cases(8000, {.large_percent = 1});
  const std::set<std::string>& all = all_case_features();
  EXPECT_TRUE(std::ranges::includes(all, reached));
  std::vector<std::string> missed;
  std::ranges::set_difference(all, reached, std::back_inserter(missed));
  const auto pairs =
      std::erase_if(missed, [](const auto& name) { return name.starts_with("pair:"); });
  EXPECT_THAT(missed, IsEmpty());
  EXPECT_LT(pairs, all.size() / 4);
}

TEST(Generator, InvalidCallsHaveEveryKindOfFlaw) {
  std::set<Flaw> flaws;
  for (int i = 0; i < 1500; ++i) {
    const Case test_case = generate(8, i, {.max_ops = 8});
    for (const corpus::Call& call : test_case.calls) flaws.insert(flaw_of(test_case.fusion, call));
  }
  EXPECT_EQ(flaws.size(), static_cast<int>(Flaw::TargetsOverlap) + 1);
}

TEST(Generator, KeepsToTheOpsAndDTypesOfTheSettings) {
  std::set<std::string> reached = features_of_cases(
      300, {.ops = {Op::Add, Op::Sum, Op::Pad}, .dtypes = {DType::F64, DType::I32}});
  std::erase_if(reached, [](const auto& name) {
    return !name.starts_with("op:") && !name.starts_with("dtype:");
  });
  EXPECT_THAT(reached,
              testing::ElementsAre("dtype:f64", "dtype:i32", "op:add", "op:pad", "op:sum"));
}

TEST(Generator, AnOperandOfARuntimeExtentNeedsSymbolicSizes) {
  const std::set<std::string> reached = features_of_cases(
      1000, {.ops = {Op::Pad, Op::Slice, Op::Add}, .without = {Trait::SymbolicSizes}});
  EXPECT_TRUE(reached.contains("graph:runtime-extent"));
  EXPECT_FALSE(reached.contains("input:symbolic"));
}

TEST(Generator, LeavesOutTheTraitsThatATargetLacks) {
  const std::pair<std::string_view, std::vector<std::string>> signs[] = {
      {"symbolic-sizes", {"input:symbolic", "call:other-sizes"}},
      {"runtime-scalars", {"input:scalar"}},
      {"runtime-extents", {"graph:runtime-extent", "op:size"}},
      {"scalar-ops", {"graph:scalar-op"}},
      {"host-tensors", {"input:host"}},
      {"empty-tensors", {"size:0"}},
      {"strided-inputs", {"layout:permuted", "layout:gaps", "layout:offset"}},
      {"expanded-inputs", {"layout:expanded", "layout:self-overlap"}},
      {"split-layouts", {"layout:split", "layout:merge"}},
      {"shared-storage", {"alias:shared-storage"}},
      {"updates", {"alias:update"}},
      {"aliased-outputs", {"alias:returned-update", "alias:repeated-output"}},
      {"output-orders", {"layout:output-order"}},
      {"special-values", {"data:special"}},
      {"invalid-calls", {"call:must-refuse"}},
      {"compile-options", {"option:disabled", "option:forced"}},
      {"tiny-devices", {"option:device"}},
  };
  for (const auto& [name, features] : signs) {
    const std::set<std::string> reached = features_of_cases(300, {.without = {*trait_named(name)}});
    for (const std::string& feature : features) EXPECT_FALSE(reached.contains(feature)) << feature;
  }
}

TEST(Generator, WithoutSymbolicOnesSizesStillVaryAndMayBeDeclaredAs1) {
  const auto count_symbolic_ones = [](const GeneratorSettings& settings) {
    int count = 0;
    for (int i = 0; i < 1000; ++i) {
      const Case test_case = generate(9, i, settings);
      for (const corpus::Call& call : test_case.calls) {
        for (std::size_t at = 0; at < call.arguments.size() && !call.must_refuse; ++at) {
          const Node& input = test_case.fusion[test_case.fusion.inputs()[at].value];
          count += corpus::has_symbolic_one(input, call.arguments[at]) ? 1 : 0;
        }
      }
    }
    return count;
  };
  EXPECT_GT(count_symbolic_ones({}), 0);
  const GeneratorSettings without{.without = {*trait_named("symbolic-ones")}};
  EXPECT_EQ(count_symbolic_ones(without), 0);
  EXPECT_THAT(features_of_cases(300, without),
              testing::IsSupersetOf({"input:symbolic", "call:other-sizes", "size:1"}));
}

TEST(Generator, DrawsEachStyle) {
  std::set<std::string> drawn;
  for (int i = 0; i < 20; ++i)
    drawn.insert(generate(6, i, {.styles = {{"k", {"a", "b"}}}}).style.at("k"));
  EXPECT_THAT(drawn, testing::ElementsAre("a", "b"));
}

TEST(Generator, ATensorAloneLiesInItsStorage) {
  for (int i = 0; i < 200; ++i) {
    Choices choices = Choices::seeded(7, i);
    const corpus::Call call =
        generate_tensor(choices, {.max_elements = 50, .dtypes = {DType::F16}});
    const auto& tensor = std::get<corpus::TensorArgument>(call.arguments.at(0));
    EXPECT_LE(corpus::element_count(tensor.sizes), 50);
    EXPECT_LE(corpus::storage_needed(tensor), call.storages.at(0).elements);
    EXPECT_EQ(call.storages[0].dtype, DType::F16);
  }
}

TEST(Generator, RefusesSettingsOutOfRange) {
  EXPECT_THAT([] { generate(1, 0, {.max_ops = 0}); },
              testing::ThrowsMessage<UserError>(testing::HasSubstr("max_ops must be from 1")));
}

}  // namespace
}  // namespace fissure::fuzz
