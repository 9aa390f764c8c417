#include "fuzz/reducer/reducer.h"

#include <gmock/gmock.h>

#include "fuzz/program/eager.h"
#include "fuzz/program/generator.h"
#include "tests/fuzz/program/programs.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;
using testing::ElementsAre;

Predicate has_op(const std::string& op) {
  return [op](const Case& candidate) { return std::ranges::count(op_names(candidate), op) > 0; };
}

TEST(ProgramReducer, LeavesTheOneOpThatMattersAndTriesOnlyDefinedPrograms) {
  int alone = 0;
  int reduced = 0;
  for (int i = 0; reduced < 40; ++i) {
    Choices choices = Choices::seeded(4, i);
    const Case large = generate_program(choices);
    if (op_count(large) < 8) continue;
    const Predicate fails = has_op(op_names(large)[op_count(large) / 2]);
    const Reduction result = reduce(large, [&](const Case& candidate) {
      for (const corpus::Call& call : candidate.calls)
        EXPECT_EQ(validity_of(*candidate.program, call), Validity::Defined)
            << print_case(candidate);
      return fails(corpus::parse_case(print_case(candidate), "candidate"));
    });
    EXPECT_TRUE(result.minimal);
    EXPECT_LE(op_count(result.reduced), 2) << print_case(result.reduced);
    EXPECT_EQ(result.reduced.calls.size(), 1);
    alone += op_count(result.reduced) == 1;
    ++reduced;
  }
  EXPECT_GE(alone, 38);
}

TEST(ProgramReducer, AValueThatBecomesAnInputKeepsItsNumbersAndItsGradient) {
  const Case large =
      program("a = x.t() * 1000 + 7\nb = a.cumsum(0)\nc = b.tanh()\noutput c\nbackward c values(1)",
              "[4, 4] values(1, 2, 3)", "requires_grad");
  const Case small = reduce(large, [](const Case& candidate) {
                       Eager eager(Eager::Mode::Trusting);
                       eager.add_inputs(*candidate.program, candidate.calls[0]);
                       for (const corpus::Statement& statement : candidate.program->statements) {
                         eager.run(statement);
                         if (op_name(statement) != "cumsum") continue;
                         return !candidate.program->backward.empty() &&
                                eager.range(statement.operands[0].variable).high == 3007;
                       }
                       return false;
                     }).reduced;
  EXPECT_THAT(op_names(small), ElementsAre("cumsum"));
  EXPECT_TRUE(small.program->inputs.at(0).requires_grad);
}

TEST(ProgramReducer, CutsAroundAnOpThatLibtorchLacks) {
  const Case large =
      program("a = x.sin()\nb: f32[4, 4] = torch.ops.mine.op(a)\nc = b @ y\nd = c.cos()\noutput d");
  EXPECT_THAT(op_names(reduce(large, has_op("mine.op")).reduced), ElementsAre("mine.op"));
  EXPECT_THAT(op_names(reduce(large, has_op("matmul")).reduced), ElementsAre("matmul"));
}

TEST(ProgramReducer, ShrinksSizesTogetherWithTheirLiteralsAndIndices) {
  const Case small =
      reduce(program("z = x.index_select(0, i).view(4, 4)\noutput z"), [](const Case& candidate) {
        return op_count(candidate) == 2;
      }).reduced;
  for (const corpus::Storage& storage : small.calls[0].storages) EXPECT_EQ(storage.elements, 1);
}

TEST(ProgramReducer, ShrinksATensorWhoseGapsMatter) {
  const auto tensor_of = [](const Case& test_case) {
    return std::get<corpus::TensorArgument>(test_case.calls[0].arguments.at(0));
  };
  const auto rows_lie_apart = [&](const Case& candidate) {
    if (candidate.calls[0].arguments.empty()) return false;
    const corpus::TensorArgument x = tensor_of(candidate);
    return x.sizes.size() == 2 && x.sizes[0] > 1 && x.strides[0] > x.sizes[1];
  };
  const Case large = program("z = x.sin()\noutput z", "[7, 16] strides=[36, 1] integers(1, 9)");
  EXPECT_THAT(tensor_of(reduce(large, rows_lie_apart).reduced).sizes, ElementsAre(2, 1));
}

}  // namespace
}  // namespace fissure::fuzz
