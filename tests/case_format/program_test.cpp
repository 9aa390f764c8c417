#include <fissure/error.h>
#include <gmock/gmock.h>

#include "case_format/body.h"

namespace fissure::corpus {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Case with(const std::string& statements) {
  return parse_case("fissure 2\nprogram\nx = input f32 requires_grad\n" + statements +
                        "\ncall\nx = [2, 3] integers(0, 9)\nend\n",
                    "case");
}

TEST(Program, ReadsBackAsItIsPrinted) {
  const std::string text = R"(fissure 2

program
x0 = input f32 parameter requires_grad
x1 = scalar_input f64
t0 = (-2) ** x0
t1, _ = torch.sort(t0, dim=-1, descending=True)
t2, = t1.split(x0.size(0))
t2[1:, ::2, ..., None, -1] = x1
t2 //= float("-inf")
with no_grad, autocast(bf16): t3 = F.pad(t2, [1, 2], "reflect")
t4: i64[2, 3] = torch.ops.mine.rank.default(t3, (x0.shape,), complex(0.0, -1.5))
t5 = t4.mT
output t5
output t1
backward t1 values(1, -0.5) transposed

style inductor.cpp_wrapper = True

call
  x0 = [2, 3] strides=[1, 2] integers(0, 9)
  x1 = -0.0

end
)";
  EXPECT_EQ(print_case(parse_case(text, "case")), text);
}

TEST(Program, NestedCallsBecomeStatementsInPythonsOrder) {
  const Case nested =
      with("y = -x ** 2 + torch.nn.functional.relu(x).sum(0) * 3\ny[0] += 1\noutput y");
  EXPECT_THAT(op_names(nested),
              ElementsAre("pow", "neg", "relu", "sum", "mul", "add", "getitem", "add", "setitem"));
}

TEST(Program, ANameThatIsAssignedAgainMeansItsLatestValue) {
  EXPECT_THAT(print_case(with("x = x + 1\nx = x * x\noutput x")),
              HasSubstr("t1 = t0 * t0\noutput t1"));
}

TEST(Program, CallsNothingButOperators) {
  for (const char* statement :
       {"torch.os.system('ls')", "torch.save(x, 'model')", "y = torch.from_file('data', True, 4)",
        "y = x.__class__()", "y = torch.hub.load('a', 'b')", "y = eval('1')",
        "y = x.sum('/etc/passwd')", "y = x.grad", "y = torch.ops.aten.from_file.default('data')",
        "import os"}) {
    EXPECT_THAT([&] { with(statement); }, ThrowsMessage<UserError>(HasSubstr("case:4: ")))
        << statement;
  }
}

TEST(Program, AMistakeIsNamed) {
  const auto is_refused = [](const std::string& statements, const char* cause) {
    EXPECT_THAT([&] { with(statements); }, ThrowsMessage<UserError>(HasSubstr(cause)));
  };
  is_refused("y = z + 1", "'z' is not defined above this line");
  is_refused("y = x + 1\nbackward y values(1)", "'y' is no output");
  is_refused("y = x.sum(dim=0, 1)", "a keyword");
  is_refused("y = " + std::string(1000, '(') + "x", "nested more than");
  is_refused("n = input i64 requires_grad", "only a floating or complex input");
}

}  // namespace
}  // namespace fissure::corpus
