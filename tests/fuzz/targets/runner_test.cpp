#include <fissure/error.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "compiler/cuda/device.h"
#include "fuzz/targets/check.h"
#include "oracles/resources.h"

namespace fissure::fuzz {
namespace {

using oracles::FailureKind;
using testing::HasSubstr;
using testing::ThrowsMessage;

corpus::Case parsed(std::string_view statements) {
  return corpus::parse_case(fmt::format("fissure 1\n{}\nend\n", statements), "test");
}

std::string failure_of(const oracles::Verdict& verdict) {
  return verdict.failure ? describe(*verdict.failure) : "";
}

/// An update with gaps, a view, a library op, a lookup, a refusal and a bad index.
constexpr std::string_view kOfEverything = R"(
  x = input f32[?, 4]
  w = input f32[4, 4] contiguous
  i = input i32[2]
  s = scalar_input f32
  y = mul(x, s)
  product = matmul(y, w)
  rows = index_select(product, i, axis=0)
  view = permute(w, order=[1, 0])
  update x = y
  output rows
  output view
  call
    x = [3, 4] strides=[1, 5] offset=1 uniform(-1, 1)
    w = [4, 4] integers(-3, 3)
    i = [2] values(2, 0)
    s = 0.1
  call must_refuse
    x = [3, 4] uniform(-1, 1)
    w = [4, 4] strides=[1, 4] integers(-3, 3)
    i = [2] values(2, 0)
    s = 0.1
  call
    x = [2, 4] uniform(-1, 1)
    w = [4, 4] integers(-3, 3)
    i = [2] values(2, 0)
    s = nan)";

class OnEachDevice : public testing::TestWithParam<DeviceKind> {
  void SetUp() override {
    if (GetParam() == DeviceKind::Cuda && cuda::device_count() == 0)
      GTEST_SKIP() << "there is no GPU";
  }
};

TEST_P(OnEachDevice, FissurePassesACaseOfEverything) {
  const oracles::Verdict verdict =
      make_runner({.device = GetParam()})->judge(parsed(kOfEverything));
  EXPECT_EQ(failure_of(verdict), "");
  EXPECT_EQ(verdict.calls, 3);
  EXPECT_FALSE(verdict.features.empty());
}

TEST_P(OnEachDevice, TensorsLargerThanTheKeptMemoryAreJudged) {
  // The gaps make the storage large, and leave the simulator little to do.
  EXPECT_EQ(check(parsed(R"(
    x = input i64[?]
    y = neg(x)
    update x = y
    call
      x = [300] strides=[10000] integers(1, 9))"),
                  GetParam()),
            "");
}

TEST_P(OnEachDevice, PreparedCasesPassByTheBoundsAlone) {
  const auto runner = make_runner({.device = GetParam(), .always_bound = true});
  std::vector<corpus::Case> cases;
  cases.reserve(40);
  for (int i = 0; i < 40; ++i) cases.push_back(generate(7, i, {.max_ops = 12}));
  runner->prepare(cases);
  for (const corpus::Case& test_case : cases) {
    EXPECT_EQ(failure_of(runner->judge(test_case)), "") << corpus::print_case(test_case);
  }
}

INSTANTIATE_TEST_SUITE_P(Runner, OnEachDevice,
                         testing::Values(DeviceKind::Simulator, DeviceKind::Cuda),
                         [](const auto& info) { return info.index == 0 ? "Simulator" : "Gpu"; });

TEST(Runner, BlamesTheCaseForACallThatIsMarkedWrongly) {
  corpus::Case test_case = parsed(kOfEverything);
  test_case.calls[1].must_refuse = false;
  EXPECT_THAT([&] { check(test_case); }, ThrowsMessage<UserError>(HasSubstr("call 1 is invalid")));
  test_case.calls[0].must_refuse = true;
  EXPECT_THAT([&] { check(test_case); }, ThrowsMessage<UserError>(HasSubstr("but is valid")));
}

TEST(Runner, RefusesACallPastTheBudget) {
  EXPECT_THAT([] { make_runner({.tensor_bytes = 100})->judge(parsed(kOfEverything)); },
              ThrowsMessage<UserError>(HasSubstr("budget of 100")));
}

TEST(Runner, DoesNotCallACallInvalidWhenEagerRunsOutOfMemory) {
  const corpus::Case petabytes = parsed(R"(
    x = input f32[?, 1]
    wide = full(f32(1), shape=[1000000000, 1000000])
    y = add(x, wide)
    output y
    call
      x = [1, 1] integers(1, 9))");
  EXPECT_THAT([&] { check(petabytes, DeviceKind::Simulator); },
              ThrowsMessage<oracles::OutOfResources>(HasSubstr("out of memory")));
}

/// With the package of the build that this program lies in, and the targets beside this file.
std::unique_ptr<Runner> python_runner(const std::string& target) {
  const auto build = std::filesystem::canonical("/proc/self/exe").parent_path() / "../../..";
  const bool moved = !std::filesystem::exists(FISSURE_TEST_PYTHON);
  return make_runner(
      {.target = target,
       .device = DeviceKind::Cpu,
       .python = {"env", fmt::format("PYTHONPATH={}/python:tests/fuzz/targets", build.string()),
                  moved ? "python3" : FISSURE_TEST_PYTHON}});
}

TEST(PythonTarget, IsHeldToWhatItDeclaresAndSurvivesItsOwnCrash) {
  const auto runner = python_runner("sample_targets:Moody");
  const GeneratorSettings settings = runner->supported({});
  EXPECT_FALSE(settings.ops.contains(Op::Lgamma));
  EXPECT_TRUE(settings.ops.contains(Op::Add));
  EXPECT_TRUE(settings.without.contains(Trait::InvalidCalls));
  for (int i = 0; i < 100; ++i) {
    const corpus::Case test_case = generate(7, i, settings);
    EXPECT_EQ(failure_of(runner->judge(test_case)), "") << corpus::print_case(test_case);
  }

  corpus::Case test_case = parsed(kOfEverything);
  const auto in_mood = [&](const char* mood) {
    test_case.style["mood"] = mood;
    return runner->judge(test_case);
  };
  EXPECT_EQ(in_mood("declining").declined, 3);
  EXPECT_EQ(in_mood("sloppy").failure.value().kind, FailureKind::WrongValue);
  EXPECT_EQ(in_mood("clobbering").failure.value().kind, FailureKind::Clobbered);
  EXPECT_EQ(in_mood("raising").failure.value().check, "KeyError in sample_targets.py:call");
  EXPECT_EQ(in_mood("raising-in-generated-code").failure.value().check,
            "ZeroDivisionError in generated code:<module>");
  EXPECT_EQ(in_mood("not-compiling").failure.value().check,
            "CalledProcessError in a compiler: _ was not declared");
  EXPECT_EQ(in_mood("dying").failure.value().kind, FailureKind::Crash);

  const auto [layer, cured] = runner->remedies(test_case).at(0);
  EXPECT_EQ(layer, "mood");
  const oracles::Verdict verdict = runner->judge(cured);
  EXPECT_EQ(failure_of(verdict), "");
  EXPECT_EQ(verdict.declined, 2);  // It makes no promise about invalid calls and bad indices.
}

TEST(PythonTarget, SaysWhatIsMissing) {
  EXPECT_THAT([] { python_runner("sample_targets:Absent"); },
              ThrowsMessage<UserError>(HasSubstr("has no attribute 'Absent'")));
}

TEST(PythonTarget, RunsNvFusersSpellingOfACase) {
  const auto runner = python_runner("sample_targets:NvFuserOnFissure");
  for (int i = 0; i < 20; ++i) {
    const corpus::Case test_case = generate(7, i, runner->supported({.max_ops = 10}));
    EXPECT_EQ(failure_of(runner->judge(test_case)), "") << corpus::print_case(test_case);
  }
}

TEST(PythonTarget, RunsTorchCompileAndDeclinesWhatItDidNotCompile) {
  const auto runner = python_runner("inductor");
  corpus::Case test_case = parsed(kOfEverything);
  test_case.style = {{"backend", "eager"}, {"updates", "early"}};
  const oracles::Verdict verdict = runner->judge(test_case);
  EXPECT_EQ(failure_of(verdict), "");
  EXPECT_EQ(verdict.declined, 2);
  EXPECT_EQ(runner->judge(parsed("x = input f32[1]\noutput x\ncall\nx = [1] values(1)")).declined,
            1);
}

}  // namespace
}  // namespace fissure::fuzz
