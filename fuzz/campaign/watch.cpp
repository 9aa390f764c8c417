#include "fuzz/campaign/watch.h"

#include <fissure/error.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstring>
#include <sstream>

#include "compiler/check.h"
#include "compiler/hook.h"
#include "fuzz/process/symbols.h"
#include "oracles/resources.h"

namespace fissure::fuzz {
namespace {

using oracles::FailureKind;

constexpr std::string_view kInvalidCase = "harness: the reference refuses the case";
constexpr std::string_view kOverBudget = "the case needs more than --tensor-bytes allows";
constexpr std::string_view kOutOfMemory = "the machine is out of memory";
constexpr std::string_view kUnavailable = "the target could not start again";

// The hook sees the product of a stage, so what it records is the stage that comes next.
class StageRecorder : public Hook {
 public:
  explicit StageRecorder(Activity& activity) : activity_(activity) {}

  void on_product(StageProduct product) override {
    if (std::holds_alternative<Request*>(product)) enter("shapes");
    if (std::holds_alternative<std::vector<Resolved>*>(product)) enter("passes");
    if (std::holds_alternative<Graph*>(product)) enter("segment");
    if (std::holds_alternative<Segmentation*>(product)) enter("schedule");
    if (std::holds_alternative<std::vector<Guard>*>(product)) enter("bind");
    if (std::holds_alternative<kernel::Launch*>(product)) enter("launch");
    if (std::holds_alternative<Returned*>(product)) enter("judge");
  }

 private:
  void enter(std::string_view stage) {
    activity_.stage[stage.copy(activity_.stage.data(), activity_.stage.size() - 1)] = '\0';
  }

  Activity& activity_;
};

// The line in which an assertion, an uncaught exception or a sanitizer names its check. Numbers are
// taken out, since they differ between cases of one bug.
std::string failed_check(const std::string& output) {
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    for (const char* start : {"Assertion ", "what(): ", "SUMMARY: ", "runtime error: "}) {
      const std::size_t at = line.find(start);
      if (at == std::string::npos) continue;
      std::string check;
      std::istringstream words(line.substr(at));
      for (std::string word; words >> word && check.size() < 100;) {
        const bool number = std::ranges::any_of(word, [](unsigned char c) { return isdigit(c); });
        check += ' ' + (number ? "N" : word);
      }
      return ':' + check;
    }
  }
  return {};
}

}  // namespace

void Activity::begin(Phase next, std::int64_t at) {
  since = now();
  position = at;
  stage[0] = '\0';
  phase = next;
}

bool Activity::overdue(const Testbed& testbed) const {
  const Phase current = phase;
  const double taken = now() - since;
  const double limit = testbed.timeout * weight;
  // A target in a process of its own is timed by its Runner, which lives to tell where it hung.
  if (testbed.runner.server) return taken > 4 * std::max(limit, kPatienceSeconds);
  return taken > (current == Phase::Judging ? limit : std::max(testbed.timeout, kPatienceSeconds));
}

WatchedRunner::WatchedRunner(const Testbed& testbed, Activity& activity)
    : runner_(testbed.start()),
      activity_(activity),
      hook_(std::make_shared<StageRecorder>(activity)) {
  activity_.begin(Activity::Phase::Idle);
}

void WatchedRunner::prepare(std::span<corpus::Case> cases) {
  for (corpus::Case& test_case : cases) test_case.options.hook = hook_;
  activity_.begin(Activity::Phase::Compiling);
  runner_->prepare(cases);
}

oracles::Verdict WatchedRunner::judge(corpus::Case& test_case, std::int64_t position) {
  test_case.options.hook = hook_;
  activity_.weight = weight_of(test_case);
  activity_.begin(Activity::Phase::Judging, position);
  try {
    return runner_->judge(test_case);
  } catch (const oracles::OutOfResources& error) {
    return {.failure = oracles::Failure{
                .kind = FailureKind::InternalError,
                .check = std::string(error.cause == oracles::OutOfResources::Cause::Budget
                                         ? kOverBudget
                                         : kOutOfMemory),
                .message = error.what()}};
  } catch (const TargetUnavailable& error) {
    return {.failure = oracles::Failure{.kind = FailureKind::InternalError,
                                        .check = std::string(kUnavailable),
                                        .message = error.what()}};
  } catch (const UserError& error) {
    return {.failure = oracles::Failure{.kind = FailureKind::InternalError,
                                        .check = std::string(kInvalidCase),
                                        .message = error.what()}};
  } catch (const std::exception& error) {
    return {.failure = oracles::Failure{.kind = FailureKind::InternalError,
                                        .check = "harness: an exception escaped",
                                        .message = error.what()}};
  }
}

oracles::Failure reap(Process& child, const Activity& activity) {
  const bool hangs = !child.channel().ready();
  const double seconds = now() - activity.since;
  const Exit exit = child.finish();
  const std::string stage = activity.stage[0] != '\0' ? activity.stage.data() : "target";

  oracles::Failure failure{.kind = hangs ? FailureKind::Hang : FailureKind::Crash};
  if (hangs) {
    failure.check = stage;
    failure.message = fmt::format("There was no result after {:.3g} s.", seconds);
  } else if (exit.signal == SIGKILL) {
    failure.check = "killed";
    failure.message = "The process was killed, as happens when memory runs out.";
  } else if (exit.signal != 0) {
    const char* name = sigabbrev_np(exit.signal);
    failure.check =
        fmt::format("{}: SIG{}{}", stage, name != nullptr ? name : "RT", failed_check(exit.output));
    failure.message = fmt::format("The process died: {}.", strsignal(exit.signal));
  } else {
    failure.check = fmt::format("{}: exit {}{}", stage, exit.status, failed_check(exit.output));
    failure.message = fmt::format("The process exited with status {}.", exit.status);
  }
  add_output(failure, exit);
  return failure;
}

void add_output(oracles::Failure& failure, const Exit& exit) {
  if (!exit.output.empty())
    failure.message += "\nIt had printed:\n" + with_named_frames(exit.output);
}

bool is_fatal(const oracles::Failure& failure) {
  return failure.kind == FailureKind::DeviceFault || failure.kind == FailureKind::Crash ||
         failure.kind == FailureKind::Hang;
}

bool is_invalid_case(const oracles::Failure& failure) { return failure.check == kInvalidCase; }

bool lacks_resources(const oracles::Failure& failure) {
  return failure.check == kOverBudget || failure.check == kOutOfMemory ||
         failure.check == kUnavailable;
}

oracles::Verdict unless_invalid(oracles::Verdict verdict, const std::filesystem::path& file) {
  if (verdict.failure && (is_invalid_case(*verdict.failure) || lacks_resources(*verdict.failure)))
    refuse("{}: {}", file.string(), verdict.failure->message);
  return verdict;
}

}  // namespace fissure::fuzz
