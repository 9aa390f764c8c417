#include "fuzz/campaign/diagnose.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "compiler/check.h"
#include "fuzz/campaign/messages.h"
#include "fuzz/faults/faults.h"
#include "fuzz/process/process.h"
#include "fuzz/triage/examination.h"
#include "reports/files.h"

namespace fissure::fuzz {
namespace {

constexpr std::string_view kSanitizer = "compute-sanitizer";

// Without one of these so much else changes that it hides other parts' bugs too, the last the most.
constexpr std::array<std::string_view, 7> kBroadSwitches = {
    "split", "persistent", "reduction", "vectorize", "pointwise", "merge", "inline"};

Executable compile(const corpus::Case& test_case, const std::vector<std::string>& planted) {
  Options options = test_case.options;
  options.hook = faults::plant(planted);
  return Executable(test_case.fusion, options);
}

// A file without a name leaves nothing behind, however this process ends.
class NamelessFile {
 public:
  explicit NamelessFile(std::string_view text)
      : file_(memfd_create("fissure", MFD_CLOEXEC), "can't hold a file in memory") {
    reports::write_file(path(), text);
  }
  [[nodiscard]] std::string path() const {
    return fmt::format("/proc/{}/fd/{}", getpid(), file_.number());
  }

 private:
  Descriptor file_;
};

class ExaminingRunner : public Runner {
 public:
  ExaminingRunner(std::unique_ptr<Runner> runner, std::shared_ptr<Hook> faults)
      : runner_(std::move(runner)), faults_(std::move(faults)) {}

  TargetFacts facts(GeneratorSettings wanted) override { return runner_->facts(std::move(wanted)); }
  [[nodiscard]] Remedies remedies(const corpus::Case& test_case) const override {
    return runner_->remedies(test_case);
  }
  void prepare(std::span<const corpus::Case> cases) override { runner_->prepare(cases); }
  oracles::Verdict judge(const corpus::Case& test_case) override {
    return examine(
        test_case, [&](const corpus::Case& one) { return runner_->judge(one); }, faults_);
  }

 private:
  std::unique_ptr<Runner> runner_;
  std::shared_ptr<Hook> faults_;
};

double patience(const Testbed& testbed, double seconds) {
  return std::min(seconds, testbed.deadline - now());
}

}  // namespace

std::string explain_case(const corpus::Case& test_case, const std::vector<std::string>& faults,
                         Place place) {
  if (test_case.program)
    refuse("a program has no plan of its own; give torch.compile options={{\"explain\": print}}");
  Executable executable = compile(test_case, faults);
  std::set<std::string> shown;
  std::string text;
  for (std::size_t i = 0; i < test_case.calls.size(); ++i) {
    text += fmt::format("{}== call {} ==\n", i > 0 ? "\n" : "", i);
    try {
      const Explanation plan =
          executable.explain(PlannedArguments(test_case.fusion, test_case.calls[i]).get(), place);
      text += plan.text;
      for (std::size_t k = 0; k < plan.kernels.size(); ++k) {
        const bool is_new = shown.insert(plan.kernels[k]).second;
        text += is_new ? '\n' + plan.kernels[k] : fmt::format("\n// Kernel {} is as above.\n", k);
      }
    } catch (const InternalError& error) {
      text += fmt::format("An internal check failed: {}\n", error.what());
    } catch (const Error& error) {
      text += fmt::format("The call is refused: {}\n", error.what());
    }
  }
  return text;
}

Testbed examining(Testbed testbed) {
  testbed.make_runner = [make = testbed.make_runner](const RunnerSettings& settings) {
    return std::make_unique<ExaminingRunner>(make(settings), faults::plant(settings.faults));
  };
  return testbed;
}

void explain_into(reports::Finding& finding, const Testbed& testbed,
                  const corpus::Case& test_case) {
  const auto plan = [&] {
    Executable executable = compile(test_case, testbed.runner.faults);
    Explanation last;
    // The earlier calls come first, since the failing one may reuse a plan of theirs.
    for (int i = 0; i <= finding.failure.call; ++i) {
      const corpus::Call& call = test_case.calls.at(i);
      if (!call.must_refuse)
        last = executable.explain(PlannedArguments(test_case.fusion, call).get());
    }
    last.kernels.push_back(last.text);
    return encode(last.kernels);
  };
  try {
    finding.kernels =
        decode<std::vector<std::string>>(compute_apart(plan, patience(testbed, testbed.timeout)));
    finding.explanation = finding.kernels.back();
    finding.kernels.pop_back();
  } catch (const Error& error) {
    finding.explanation = fmt::format("There is no plan: {}", error.what());
  }
}

std::vector<std::string> switches_by_reach() {
  std::vector<std::string> names;
  for (const Switch& part : switches()) names.emplace_back(part.name);
  for (const std::string_view broad : kBroadSwitches) {
    const auto found = std::ranges::find(names, broad);
    if (found != names.end()) std::rotate(found, found + 1, names.end());
  }
  return names;
}

std::string sanitize(const Testbed& testbed, std::span<const corpus::Case> before,
                     const corpus::Case& test_case) {
  std::vector<std::string> command = {std::string(kSanitizer), this_program(),  "replay",
                                      "--in-process",          "--device=cuda", "--target",
                                      testbed.runner.target};
  if (!testbed.environment.python.empty())
    command.push_back("--python=" + testbed.environment.python);
  for (const std::string& fault : testbed.runner.faults) command.push_back("--plant=" + fault);
  std::vector<NamelessFile> files;
  for (const corpus::Case& earlier : before) files.emplace_back(corpus::print_case(earlier));
  files.emplace_back(corpus::print_case(test_case));
  for (const NamelessFile& file : files) command.push_back(file.path());
  return run_program(command, patience(testbed, kPatienceSeconds)).output;
}

void require_sanitizer(const Testbed& testbed) {
  if (testbed.runner.device != DeviceKind::Cuda) {
    refuse("--sanitize needs --device cuda; the simulator always makes those checks itself");
  }
  run_program({std::string(kSanitizer), "--version"}, kPatienceSeconds);
}

}  // namespace fissure::fuzz
