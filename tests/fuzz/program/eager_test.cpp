#include "fuzz/program/eager.h"

#include <gmock/gmock.h>

#include "tests/fuzz/program/programs.h"

namespace fissure::fuzz {
namespace {

Validity validity(const corpus::Case& test_case) {
  return validity_of(*test_case.program, test_case.calls[0]);
}

TEST(Eager, TellsWhatPyTorchLeavesUndefinedFromItsNearestNeighbour) {
  const std::pair<const char*, const char*> kPairs[] = {
      {"x.unfold(0, 2, 1).add_(1)", "x.unfold(0, 2, 2).add_(1)"},
      {"x[:1].expand(3, 4)[0].add_(1)", "x[:1].clone().add_(1)"},
      {"x[:, 1:].add_(x[:, :-1])", "x[:, 2:].add_(x[:, :2])"},
      {"x[:, 1:] = x[:, :-1]", "x[:, 1:] = x[:, :-1].clone()"},
      {"torch._foreach_add_([x, y], [y, x])", "torch._foreach_add_([x, y], [x, y])"},
      {"x[i] = y", "x[i] = 1.0"},
      {"z = x.index_copy(0, i, y)", "z = x.index_add(0, i, y)"},
      {"z = x.index_put([i], y)", "z = x.index_put([i], y, accumulate=True)"},
      {"z = (x * 100).to(torch.int8)", "z = (x * 10).to(torch.int8)"},
      {"z = (x / 0).long()", "z = (x / 0).half()"},
      {"z = x.byte() > -1", "z = x.char() > -1"},
      {"z = i << 64", "z = i << 3"},
      {"z = i.argsort()", "z = i.argsort(stable=True)"},
      {"z, w = i.topk(2)", "z, _ = i.topk(2)"},
      {"z = torch.bucketize(x, i)", "z = torch.bucketize(x, i.cumsum(0))"},
      {"z = (-x).sqrt().signbit()", "z = (-x).signbit()"},
      {"z = torch.arange(0, 4, 0.5, dtype=torch.int64)", "z = torch.arange(0, 4, 0.5)"},
      {"torch.arange(0, 2, 0.5, out=i)", "torch.arange(0, 4, 1, out=i)"},
      {"z = (i.int() - 2147483647 - 1).div(-1, rounding_mode='trunc')",
       "z = (i.int() - 2147483647).div(-1, rounding_mode='trunc')"},
      {"z = torch.divide(i - 9223372036854775807 - 1, i - 1, rounding_mode='trunc')",
       "z = torch.divide(i, i - 3, rounding_mode='trunc')"},
      {"z = x.as_strided_scatter(y, [4, 4], [1, 1])",
       "z = x.as_strided_scatter(y, [4, 4], [1, 4])"},
      {"torch.neg(x, out=i.float())", "torch.neg(x, out=y)"},
      {"z = x.unfold(0, 2, 1).select_scatter(y[:, :2], 0, 0)",
       "z = x.unfold(0, 2, 2).select_scatter(y[:, :2], 0, 0)"},
      {"z = torch.empty_like(x)", "z = torch.zeros_like(x)"},
  };
  for (const auto& [undefined, defined] : kPairs) {
    EXPECT_EQ(validity(program(undefined)), Validity::Undefined) << undefined;
    EXPECT_EQ(validity(program(defined)), Validity::Defined) << defined;
  }
}

TEST(Eager, RejectsWhatEagerRejectsInEitherPass) {
  EXPECT_EQ(validity(program("z = x.view(3, -1)")), Validity::Rejected);
  const auto with_gradient = [](const std::string& statements) {
    return program(statements + "\noutput z\nbackward z values(1)", "[4] values(1)",
                   "requires_grad");
  };
  EXPECT_EQ(validity(with_gradient("z = x.exp()\nz.add_(1)")), Validity::Rejected);
  EXPECT_EQ(validity(with_gradient("z = x.sin()\nz.add_(1)")), Validity::Defined);
}

TEST(Eager, AnOpThatLibtorchLacksGivesItsTypes) {
  const corpus::Case test_case =
      program("z: f16[5] = torch.ops.mine.op(x)\nw = z.repeat(2)\noutput w");
  Eager eager(Eager::Mode::Checked);
  eager.add_inputs(*test_case.program, test_case.calls[0]);
  EXPECT_FALSE(eager.run(test_case.program->statements[0]));
  EXPECT_TRUE(eager.run(test_case.program->statements[1]));
  const TensorFacts w = eager.facts(test_case.program->outputs[0]).value();
  EXPECT_EQ(w.dtype, DType::F16);
  EXPECT_EQ(w.sizes, Dims{10});
}

}  // namespace
}  // namespace fissure::fuzz
