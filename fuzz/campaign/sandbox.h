// A Runner in a process of its own. A crash or a hang comes back as a verdict like any other, and
// the next case gets a new process. Each method throws UserError if the target can't start.
#pragma once

#include "fuzz/campaign/messages.h"
#include "fuzz/campaign/testbed.h"
#include "fuzz/campaign/watch.h"

namespace fissure::fuzz {

/// Thrown by a wait that has met the testbed's deadline, or SIGINT or SIGTERM after
/// `catch_stop_signals`.
struct Stopped {};

/// Named variants of a case, each with a part of the target left out.
using Remedies = std::vector<std::pair<std::string, corpus::Case>>;

class Sandbox {
 public:
  explicit Sandbox(Testbed testbed) : testbed_(std::move(testbed)) {}

  /// The next case gets a fresh process.
  void discard() { child_.reset(); }
  [[nodiscard]] bool is_running() const { return child_.has_value(); }
  [[nodiscard]] const reports::Environment& environment() const { return testbed_.environment; }

  /// With the testbed's generator settings, narrowed.
  TargetFacts facts();
  Remedies remedies(const corpus::Case& test_case);
  void prepare(std::span<const corpus::Case> cases);
  std::string run_script(const std::string& script);
  std::string inspect(const std::string& question);

  /// A case that the reference refuses gets a failure that `is_invalid_case`.
  oracles::Verdict judge(const corpus::Case& test_case);

  /// The two halves of `judge`, so that several sandboxes can work at once.
  void submit(const corpus::Case& test_case);
  oracles::Verdict collect();

 private:
  using Reply = std::variant<std::string, oracles::Failure>;

  void send(Request::Kind kind, std::span<const corpus::Case> cases);
  void send(const Request& request);
  Reply await();
  std::string answer();

  Testbed testbed_;
  std::shared_ptr<Activity> activity_;
  std::optional<Process> child_;
};

}  // namespace fissure::fuzz
