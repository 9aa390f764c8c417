// The targets in Python, which are those of sample_targets.py and Fissure's own.
#include <fissure/error.h>
#include <gmock/gmock.h>

#include "fuzz/generator/side_by_side.h"
#include "fuzz/process/fork_server.h"
#include "fuzz/runner.h"
#include "tests/fuzz/targets/cases.h"

namespace fissure::fuzz {
namespace {

using oracles::FailureKind;
using testing::HasSubstr;
using testing::StartsWith;

/// With the package of the build that this program lies in.
std::unique_ptr<Runner> python_runner(const std::string& target, double timeout = 0) {
  const auto build = std::filesystem::canonical("/proc/self/exe").parent_path() / "../../..";
  const bool moved = !std::filesystem::exists(FISSURE_TEST_PYTHON);
  setenv("PYTHONPATH", "tests/fuzz/targets", 1);
  const Interpreter python{moved ? "python3" : FISSURE_TEST_PYTHON, build / "python/fissure"};
  return make_runner({.target = target,
                      .device = DeviceKind::Cpu,
                      .server = std::make_shared<ForkServer>(python, target, "cpu"),
                      .timeout = timeout});
}

class Moody : public testing::Test {
 protected:
  static void SetUpTestSuite() { runner = python_runner("sample_targets:Moody"); }
  static void TearDownTestSuite() { runner.reset(); }

  static corpus::Case in_mood(const std::string& mood, std::string_view text = kOfEverything) {
    corpus::Case test_case = parsed(text);
    test_case.style["mood"] = mood;
    return test_case;
  }

  static oracles::Failure failure_in(const std::string& mood) {
    return runner->judge(in_mood(mood)).failure.value();
  }

  static inline std::unique_ptr<Runner> runner;
};

TEST_F(Moody, IsHeldToWhatItDeclares) {
  const GeneratorSettings settings = runner->facts({}).generator;
  EXPECT_FALSE(settings.ops.contains(Op::Lgamma));
  EXPECT_TRUE(settings.ops.contains(Op::Add));
  EXPECT_TRUE(settings.without.contains(Trait::InvalidCalls));
  for (int i = 0; i < 100; ++i) {
    const corpus::Case test_case = generate(7, i, settings);
    EXPECT_EQ(failure_of(runner->judge(test_case)), "") << corpus::print_case(test_case);
  }
  const auto [layer, remedied] = runner->remedies(in_mood("dying")).at(0);
  EXPECT_EQ(layer, "mood");
  const oracles::Verdict verdict = runner->judge(remedied);
  EXPECT_EQ(failure_of(verdict), "");
  EXPECT_EQ(verdict.declined, 2);  // It makes no promise about invalid calls and bad indices.
}

TEST_F(Moody, GivesItsReasonForDeclining) {
  EXPECT_EQ(runner->judge(in_mood("declining")).declines.at("not before N"), 1);
}

TEST_F(Moody, HasItsErrorsBucketedByTheirPlace) {
  EXPECT_EQ(failure_in("raising").check, "KeyError in sample_targets.py:misbehave");
  EXPECT_EQ(failure_in("raising-in-generated-code").check,
            "ZeroDivisionError in generated code:<module>");
  EXPECT_EQ(failure_in("not-compiling").check,
            "CalledProcessError in a compiler: _ was not declared");
}

TEST_F(Moody, MayEndItsOwnSubprocessesAndNegateLazily) {
  for (const char* mood : {"terminating", "negating-twice"})
    EXPECT_EQ(failure_of(runner->judge(in_mood(mood))), "") << mood;
}

constexpr std::string_view kWithAllPromises = R"(
    x = input f32[2, 3]
    w = input f32[2, 3]
    y = exp(x)
    z = add(y, 1)
    same = copy(w)
    twin = copy(w)
    view = permute(w, order=[1, 0])
    update x = z
    output y order=[1, 0]
    output same
    output twin
    output view
    call
      x = [2, 3] strides=[1, 5] offset=2 uniform(1, 2)
      w = [2, 3] integers(1, 9))";

TEST_F(Moody, HasAReproThatFailsOnTheBugAndPassesOnceItIsFixed) {
  const std::pair<const char*, FailureKind> kBugs[] = {
      {"sloppy", FailureKind::WrongValue},         {"negating", FailureKind::WrongValue},
      {"not-updating", FailureKind::WrongValue},   {"clobbering", FailureKind::Clobbered},
      {"widening", FailureKind::WrongShape},       {"forgetful", FailureKind::WrongShape},
      {"reordering", FailureKind::WrongLayout},    {"misplacing", FailureKind::WrongAlias},
      {"borrowing", FailureKind::WrongAlias},      {"merging", FailureKind::WrongAlias},
      {"transposing", FailureKind::InternalError}, {"sparse", FailureKind::InternalError},
      {"raising", FailureKind::InternalError},     {"dying", FailureKind::Crash},
      {"forking-and-dying", FailureKind::Crash}};
  for (const auto& [mood, kind] : kBugs) {
    const oracles::Verdict verdict = runner->judge(in_mood(mood, kWithAllPromises));
    ASSERT_TRUE(verdict.failure) << mood;
    EXPECT_EQ(verdict.failure->kind, kind) << mood << failure_of(verdict);
    const bool asserts = kind != FailureKind::Crash && mood != std::string_view("raising");
    EXPECT_THAT(runner->run_script(verdict.script),
                StartsWith(asserts ? "was run, and failed: AssertionError" : "was run, and failed"))
        << verdict.script;
    EXPECT_THAT(runner->run_script("import os; os.environ['FIXED'] = '1'\n" + verdict.script),
                HasSubstr("PASSED"))
        << verdict.script;
  }
}

class InBatches : public Moody {
 protected:
  /// Of cases that differ in one constant.
  static std::vector<oracles::Verdict> judge(const std::vector<std::string>& moods,
                                             Runner& on = *runner) {
    std::vector<corpus::Case> cases;
    cases.reserve(moods.size());
    for (const std::string& mood : moods) {
      cases.push_back(in_mood(mood, fmt::format("x = input f32[2]\ny = add(x, {})\noutput y\n"
                                                "call\nx = [2] values(1)\ncall\nx = [2] values(2)",
                                                cases.size())));
    }
    on.prepare(cases);
    std::vector<oracles::Verdict> verdicts;
    verdicts.reserve(cases.size());
    for (const corpus::Case& test_case : cases) verdicts.push_back(on.judge(test_case));
    return verdicts;
  }
};

TEST_F(InBatches, CasesThatPassTogetherAreNotRunAlone) {
  for (const oracles::Verdict& verdict : judge({"lonely", "lonely", "lonely"})) {
    EXPECT_EQ(failure_of(verdict), "");
    EXPECT_EQ(verdict.calls, 2);
  }
}

TEST_F(InBatches, AFailureIsPutDownToItsOwnCase) {
  for (const char* mood : {"raising", "sloppy", "dying"}) {
    const auto verdicts = judge({"good", "good", "good", "good", "good", mood, "good", "good"});
    for (std::size_t i = 0; i < verdicts.size(); ++i) {
      EXPECT_EQ(verdicts[i].failure.has_value(), i == 5) << mood << i;
      EXPECT_EQ(verdicts[i].culprit, "");
    }
  }
}

TEST_F(InBatches, AFailureThatNeedsCompanyIsReportedWithIt) {
  for (const char* mood : {"sloppy-in-company", "raising-in-company"}) {
    const oracles::Verdict last = judge({mood, mood, mood}).back();
    ASSERT_TRUE(last.failure) << mood;
    const corpus::Case joined = corpus::parse_case(last.culprit, "the culprit");
    EXPECT_EQ(joined.fusion.op_count(), 3);
    EXPECT_TRUE(runner->judge(joined).failure);
  }
}

TEST_F(InBatches, AFailureInCompanyThatTheBaselineHasTooIsNotTheTargets) {
  const auto with_baseline = python_runner("sample_targets:MoodyAtBaseline");
  for (const oracles::Verdict& verdict :
       judge(std::vector<std::string>(3, "sloppy-in-company"), *with_baseline))
    EXPECT_EQ(failure_of(verdict), "");
}

TEST_F(Moody, WrongStridesAtTheBaselineDoNotHideWrongValues) {
  const auto with_baseline = python_runner("sample_targets:ReorderingAtBaseline");
  EXPECT_EQ(failure_of(with_baseline->judge(in_mood("good", kWithAllPromises))), "");
  const oracles::Verdict verdict = with_baseline->judge(in_mood("sloppy", kWithAllPromises));
  EXPECT_EQ(verdict.failure.value().kind, FailureKind::WrongValue);
}

TEST(SideBySide, MakesOneValidCaseOfSeveral) {
  const auto runner = make_runner({});
  for (int i = 0; i < 20; ++i) {
    const GeneratorSettings settings{.max_ops = 6, .without = {Trait::InvalidCalls}};
    const std::vector cases = {generate(3, i, settings), generate(4, i, settings)};
    const corpus::Case joined = side_by_side(cases);
    EXPECT_EQ(joined.fusion.outputs().size(),
              cases[0].fusion.outputs().size() + cases[1].fusion.outputs().size());
    EXPECT_EQ(failure_of(runner->judge(joined)), "");
  }
}

TEST(PythonTarget, ThatHangsHasAReproThatGivesUp) {
  const auto runner = python_runner("sample_targets:Moody", 2);
  corpus::Case test_case = parsed(kOfEverything);
  test_case.style["mood"] = "hanging";
  const oracles::Verdict verdict = runner->judge(test_case);
  EXPECT_EQ(verdict.failure.value().kind, FailureKind::Hang);
  EXPECT_THAT(verdict.script, HasSubstr("dump_traceback_later(2, exit=True)"));
}

TEST(PythonTarget, SaysWhatIsMissing) {
  EXPECT_THAT([] { python_runner("sample_targets:Absent"); },
              testing::ThrowsMessage<UserError>(HasSubstr("has no attribute 'Absent'")));
}

TEST(PythonTarget, RunsNvFusersSpellingOfACase) {
  const auto runner = python_runner("sample_targets:NvFuserOnFissure");
  const GeneratorSettings settings = runner->facts({.max_ops = 10}).generator;
  for (int i = 0; i < 20; ++i) {
    const corpus::Case test_case = generate(7, i, settings);
    EXPECT_EQ(failure_of(runner->judge(test_case)), "") << corpus::print_case(test_case);
  }
}

TEST(PythonTarget, DeclinesTheCallsThatNvFusersInterfaceHasNoPlaceFor) {
  const auto runner = python_runner("sample_targets:NvFuserOnFissure");
  for (const char* statements :
       {"x = input f32[?]\ny = neg(x)\noutput y\ncall\nx = [1] values(1)\ncall\nx = [2] values(1)",
        "x = input f32[2]\nn = scalar_input i64\ny = reshape(x, shape=[n])\noutput y\n"
        "call\nx = [2] values(1)\nn = -1\ncall\nx = [2] values(1)\nn = 2",
        "x = input f32[?, 2] contiguity=[free, broadcast]\ny = neg(x)\noutput y\n"
        "call\nx = [0, 2] values(1)\ncall\nx = [2, 2] strides=[1, 0] values(1)",
        "x = input f32[2]\ny = input f32[2]\nupdate x = y\ncall\nm = storage f32[3] values(1)\n"
        "x = [2] in m\ny = [2] offset=1 in m\ncall\nx = [2] values(1)\ny = [2] values(2)"}) {
    const oracles::Verdict verdict = runner->judge(parsed(statements));
    EXPECT_EQ(failure_of(verdict), "") << statements;
    EXPECT_EQ(verdict.declined, 1) << statements;
  }
}

TEST(PythonTarget, RunsTorchCompileAndDeclinesWhatItDidNotCompile) {
  const auto runner = python_runner("sample_targets:WithoutWarmUp");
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
