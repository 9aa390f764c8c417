#include "fuzz/program/generator.h"

#include <gmock/gmock.h>

#include "fuzz/generator/features.h"
#include "fuzz/program/roles.h"
#include "tests/fuzz/program/programs.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;

Case generated(int index, const GeneratorSettings& settings = {}) {
  Choices choices = Choices::seeded(1, index);
  return generate_program(choices, settings);
}

void expect_defined(const Case& test_case) {
  for (const corpus::Call& call : test_case.calls)
    ASSERT_EQ(validity_of(*test_case.program, call), Validity::Defined) << print_case(test_case);
}

std::vector<Dims> layouts_of(const corpus::Call& call) {
  std::vector<Dims> layouts;
  for (const corpus::Argument& argument : call.arguments) {
    if (const auto* tensor = std::get_if<corpus::TensorArgument>(&argument))
      layouts.insert(layouts.end(), {tensor->sizes, tensor->strides, {tensor->offset}});
  }
  return layouts;
}

TEST(ProgramGenerator, EagerAcceptsEveryRow) {
  EXPECT_GE(program_ops().size(), 300);
  const GeneratorSettings settings;
  for (const RowFamily& family : row_families()) {
    for (const Row& row : family.rows) {
      bool is_accepted = false;
      for (int i = 0; i < 500 && !is_accepted; ++i) {
        Choices choices = Choices::seeded(2, i);
        const ProgramSwarm swarm = draw_program_swarm(choices, settings);
        ProgramBuilder builder(choices, swarm);
        is_accepted = builder.attempt([&] { append_row(builder, row); });
      }
      EXPECT_TRUE(is_accepted) << row.text;
    }
  }
}

TEST(ProgramGenerator, AModeGetsTheLikeCallsThatReplayACudaGraph) {
  GeneratorSettings settings;
  settings.program_styles["mode"] = {"reduce-overhead"};
  int replayed = 0;
  int varied_later = 0;
  for (int i = 0; i < 100; ++i) {
    const Case test_case = generated(i, settings);
    expect_defined(test_case);
    const std::vector<corpus::Call>& calls = test_case.calls;
    if (calls.size() < 3) continue;  // Its other data was undefined.
    EXPECT_EQ(layouts_of(calls[1]), layouts_of(calls[0]));
    EXPECT_EQ(layouts_of(calls[2]), layouts_of(calls[0]));
    ++replayed;
    varied_later += layouts_of(calls.back()) != layouts_of(calls[0]) ? 1 : 0;
  }
  EXPECT_GE(replayed, 90);
  EXPECT_GE(varied_later, 30);
}

TEST(ProgramGenerator, ProgramsAreDefinedAndReadBackAndReachEveryTrait) {
  std::set<std::string> features;
  for (int i = 0; i < 600; ++i) {
    const std::string text = print_case(generated(i));
    const Case read = corpus::parse_case(text, "case");
    ASSERT_EQ(print_case(read), text);
    expect_defined(read);
    features.merge(case_features(read));
  }
  EXPECT_EQ(print_case(generated(7)), print_case(generated(7)));
  EXPECT_THAT(features, testing::IsSupersetOf({"program:backward", "program:autocast",
                                               "alias:update", "alias:shared-storage",
                                               "layout:gaps", "layout:expanded", "call:other-sizes",
                                               "call:other-scalar", "data:special", "size:0"}));
  for (const DTypeInfo& row : kDTypeTable)
    EXPECT_TRUE(features.contains("dtype:" + std::string(row.name))) << row.name;
}

TEST(ProgramGenerator, KeepsToTheSettings) {
  const GeneratorSettings settings{.max_ops = 5,
                                   .max_calls = 1,
                                   .dtypes = {DType::BF16, DType::I8},
                                   .without = {Trait::Updates}};
  for (int i = 0; i < 100; ++i) {
    const Case test_case = generated(i, settings);
    EXPECT_LE(op_count(test_case), 5);
    EXPECT_EQ(test_case.calls.size(), 1);
    EXPECT_THAT(dtypes_used(test_case), testing::IsSubsetOf(settings.dtypes));
    EXPECT_FALSE(case_features(test_case).contains("alias:update"));
  }
}

TEST(ProgramGenerator, ZerosGiveAProgramToo) {
  Choices choices = Choices::from_bytes({});
  EXPECT_EQ(op_count(generate_program(choices)), 1);
}

TEST(ProgramGenerator, MutantsDifferAndMostlyKeepTheOpsOfBothParents) {
  const std::vector parents = {
      program("z = torch.special.erfcx(x).roll(1)\nw = z.cumsum(0) + y\noutput w"),
      program("z = x.hypot(y).flip(0).tril()\noutput z")};
  std::set<std::string> mutants;
  int kept = 0;
  for (int i = 0; i < 400; ++i) {
    Choices choices = Choices::seeded(3, i);
    const Case mutant = mutate_program(choices, parents).value();
    expect_defined(mutant);
    mutants.insert(print_case(mutant));
    const std::set<std::string> features = case_features(mutant);
    kept += features.contains("op:special.erfcx") && features.contains("op:hypot");
  }
  EXPECT_GT(mutants.size(), 380);
  EXPECT_GT(kept, 160);
}

}  // namespace
}  // namespace fissure::fuzz
