// A target is whatever turns a case's calls into results. The runner, the oracles, the reducer and
// the reports serve all targets alike.
#pragma once

#include "fuzz/runner.h"
#include "fuzz/speed/judge_speed.h"
#include "oracles/judge.h"

namespace fissure::fuzz {

/// Cases go by their positions in the batch.
struct BatchResults {
  using Group = std::vector<std::size_t>;
  struct Finished {
    std::vector<oracles::Outcome> calls;
    Group company;  // The cases that were compiled with it, and itself.
  };
  std::map<std::size_t, Finished> finished;  // Any other has to be run alone.
  std::vector<Group> failed;                 // Those that raised or crashed together.
  std::vector<std::string> memory;           // Of the outcomes.
};

/// Thrown by `Target::run` where the target has a process of its own, which it has ended.
struct Hang {
  double seconds;
};

oracles::Failure failure_of(const Hang& hang);

struct TimedCall {
  oracles::Outcome outcome;  // Without runs.
  Timing timing;             // If it ran.
  std::string source;        // Python that defines `call(*inputs)` as the target would.
};

class Target {
 public:
  virtual ~Target() = default;

  [[nodiscard]] virtual oracles::Contract contract() const { return {}; }

  /// Narrows the settings to what the target supports, and adds its styles.
  [[nodiscard]] virtual GeneratorSettings supported(GeneratorSettings settings) const {
    return settings;
  }

  /// All but the generator's settings.
  virtual TargetFacts facts() { return {}; }

  // These four are Runner's.
  virtual std::string inspect(const std::string& /*question*/) { return {}; }
  virtual std::string run_script(const std::string& /*script*/) { return {}; }
  [[nodiscard]] virtual std::vector<std::pair<std::string, corpus::Case>> remedies(
      const corpus::Case& /*test_case*/) const {
    return {};
  }
  virtual void prepare(std::span<const corpus::Case> /*cases*/) {}

  /// The case as it runs without the target's own code, where the target is part of another
  /// compiler. What fails there too is not the target's.
  [[nodiscard]] virtual std::optional<corpus::Case> baseline(
      const corpus::Case& /*test_case*/) const {
    return std::nullopt;
  }

  /// Forgets the latest case: the calls that follow, in their order, are another's.
  virtual void begin_case() = 0;

  /// Makes call number `call` on copies of the inputs. The outcome's memory lasts until the next.
  virtual oracles::Outcome run(const corpus::Case& test_case, int call,
                               const oracles::Inputs& inputs) = 0;

  /// Times call number `call`, which is valid.
  virtual TimedCall time(const corpus::Case& test_case, int call) = 0;

  /// Makes the calls of several cases through one compilation, where the target gains by that.
  virtual BatchResults run_together(std::span<const corpus::Case> /*cases*/) { return {}; }

  /// Verdict::script, for the calls of the latest case.
  [[nodiscard]] virtual std::string script(
      const corpus::Case& /*test_case*/, const std::optional<oracles::Failure>& /*failure*/) const {
    return {};
  }

  /// What the calls of the latest case have reached.
  [[nodiscard]] virtual std::set<std::string> features() const { return {}; }
};

/// Of its storages.
double bytes_of(const corpus::Call& call);

/// Throws OutOfResources if the call's storages are larger than `tensor_bytes`.
void require_within_budget(const corpus::Case& test_case, int call, std::int64_t tensor_bytes);

std::unique_ptr<Target> make_fissure_target(const RunnerSettings& settings);

/// One that follows the protocol of docs/reference/targets.md, in a Python process of its own.
std::unique_ptr<Target> make_python_target(const RunnerSettings& settings);

}  // namespace fissure::fuzz
