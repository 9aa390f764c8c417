// The cost of a reduction, as the ops of all the candidates that it tries.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "fuzz/reducer/reducer.h"

namespace fissure::fuzz {
namespace {

using corpus::Case;

// The statements of a graph around `length` ops that its failure does not need.
struct Shape {
  std::string name;
  std::string (*statements)(int length);
};

std::string repeated(int count, const std::function<std::string(int)>& line) {
  std::string text;
  for (int i = 0; i < count; ++i) text += line(i);
  return text;
}

std::string chain(int length, std::string_view name, std::string_view start) {
  return fmt::format("{}0 = neg({})\n", name, start) + repeated(length, [&](int i) {
           return fmt::format("{0}{1} = {2}({0}{3})\n", name, i + 1, i % 2 ? "neg" : "abs", i);
         });
}

const Shape kShapes[] = {
    {"BeforeTheFailure",
     [](int n) {
       return chain(n, "t", "x") + fmt::format("s = sin(t{})\nc = cos(s)\nupdate x = c\n", n);
     }},
    {"AfterTheFailure",
     [](int n) {
       return "s = sin(x)\nc = cos(s)\n" + chain(n, "t", "c") + fmt::format("update x = t{}\n", n);
     }},
    {"InsideTheFailure",
     [](int n) {
       return "s = sin(x)\n" + chain(n, "t", "s") + fmt::format("c = cos(t{})\nupdate x = c\n", n);
     }},
    {"Transposes",
     [](int n) {
       return "t0 = sin(x)\n" +
              repeated(n,
                       [](int i) {
                         return fmt::format("t{} = permute(t{}, order=[1, 0])\n", i + 1, i);
                       }) +
              fmt::format("c = cos(t{})\nupdate x = c\n", n);
     }},
    {"GrowingSizes",
     [](int n) {
       const auto pad = [](int i) {
         return fmt::format("t{} = pad(t{}, 0, axes=[0], before=[0], after=[1])\n", i + 1, i);
       };
       return "t0 = neg(x)\n" + repeated(n, pad) +
              fmt::format("u = slice(t{}, axes=[0], start=[0], stop=[2])\n", n) +
              "s = sin(u)\nc = cos(s)\nupdate x = c\n";
     }},
    {"Outputs",
     [](int n) {
       return "s = sin(x)\nc = cos(s)\nupdate x = c\n" + repeated(n, [](int i) {
                return fmt::format("t{0} = add(s, {0})\noutput t{0}\n", i);
              });
     }},
};

// An update of a value that comes from a cosine, which in turn comes from a sine.
bool fails(const Case& candidate) {
  const Fusion& fusion = candidate.fusion;
  std::vector<int> reached;
  for (const Node& node : fusion.nodes()) {
    int stage = 0;
    for (const Value operand : node.operands) stage = std::max(stage, reached[operand.id]);
    reached.push_back(stage +
                      ((stage == 0 && node.op == Op::Sin) || (stage == 1 && node.op == Op::Cos)));
  }
  return std::ranges::any_of(fusion.updates(),
                             [&](const Update& update) { return reached[update.value.id] == 2; });
}

class Scaling : public testing::TestWithParam<Shape> {
 protected:
  struct Cost {
    int attempts = 0;
    std::int64_t ops = 0;
  };

  static Cost cost_of(int length) {
    const Case failing = corpus::parse_case(
        fmt::format("fissure 1\nx = input f32[2, 3]\n{}call\nx = [2, 3] integers(0, 9)\nend\n",
                    GetParam().statements(length)),
        "long");
    Cost cost;
    const Reduction result = reduce(failing,
                                    [&](const Case& candidate) {
                                      cost.ops += candidate.fusion.op_count();
                                      return fails(candidate);
                                    },
                                    {.attempts = 400});
    EXPECT_TRUE(result.minimal);
    EXPECT_EQ(result.reduced.fusion.op_count(), 2);
    cost.attempts = result.attempts;
    return cost;
  }
};

TEST_P(Scaling, WorkGrowsWithTheOpsAndAttemptsHardlyAtAll) {
  const Cost small = cost_of(300);
  const Cost large = cost_of(3000);
  EXPECT_LE(small.ops, 10 * 300);
  EXPECT_LE(large.ops, 10 * 3000);
  EXPECT_LE(large.attempts, 2 * small.attempts);
}

INSTANTIATE_TEST_SUITE_P(Reducer, Scaling, testing::ValuesIn(kShapes),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace fissure::fuzz
