// Running cases on a target and judging them, in this process. Free of libtorch.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>

#include "case_format/body.h"
#include "fuzz/generator/generator.h"
#include "oracles/verdict.h"

namespace fissure::fuzz {

enum class DeviceKind : std::uint8_t { Simulator, Cuda, Cpu };

class ForkServer;

struct RunnerSettings {
  std::string target = "fissure";  // Or "inductor", "nvfuser", "jax" or "module:name".
  DeviceKind device = DeviceKind::Simulator;
  std::vector<std::string> faults;                    // Planted.
  std::int64_t tensor_bytes = std::int64_t{4} << 30;  // A call that needs more is a UserError.
  bool always_bound = false;  // Also judge by the bounds where the bits are eager's.

  // For a target in Python.
  std::shared_ptr<const ForkServer> server;
  double timeout = 0;  // In seconds, for a small case; by default the target's own.

  /// Gives the server of a target that a timed case is held against.
  std::function<std::shared_ptr<const ForkServer>(const std::string& peer)> server_of_peer;
};

/// A target that had started can't start again, which is no fault of the case at hand.
class TargetUnavailable : public UserError {
 public:
  using UserError::UserError;
};

/// What a target says of itself.
struct TargetFacts {
  GeneratorSettings generator;  // What it supports, of the settings that it was asked about.
  double timeout = 60;          // A small case that takes more seconds than this hangs.
  int batch_size = 64;          // The most cases that are worth preparing at once.
  std::string prefix;           // Of its Python environment.
  std::vector<std::pair<std::string, std::string>> versions;  // Of what is tested, and its machine.
};

/// How many timeouts a case may take. A hundred million elements through one op each take the
/// simulator well under a minute.
inline double weight_of(const corpus::Case& test_case) {
  double elements = 0;
  for (const corpus::Call& call : test_case.calls) {
    for (const corpus::Storage& storage : call.storages)
      elements += static_cast<double>(storage.elements);
  }
  return std::max(1.0, elements * corpus::op_count(test_case) / 1e8);
}

class Runner {
 public:
  virtual ~Runner() = default;

  virtual TargetFacts facts(GeneratorSettings wanted) = 0;

  /// Named variants of a failing case that each leave out more of the target. The first that passes
  /// names the layer at fault. Fissure's own are its `switches()`, and are not listed here.
  [[nodiscard]] virtual std::vector<std::pair<std::string, corpus::Case>> remedies(
      const corpus::Case& test_case) const = 0;

  /// Compiles ahead, in one batch, what these cases will need. What goes wrong here is left for
  /// `judge` to find in the case that caused it.
  virtual void prepare(std::span<const corpus::Case> cases) = 0;

  /// Makes the case's calls in order. The case's hook comes before the planted faults. Throws
  /// UserError if the case itself is at fault: the reference finds a call invalid that is not
  /// marked so, or the other way round. A case with a speed limit is timed instead.
  virtual oracles::Verdict judge(const corpus::Case& test_case) = 0;

  /// Runs a verdict's script where the target runs, and says what came of it.
  virtual std::string run_script(const std::string& /*script*/) { return {}; }

  /// Passes a question of fuzz/campaign/inspector.h to a target in Python, and gives its reply.
  virtual std::string inspect(const std::string& /*question*/) { return {}; }
};

/// Throws UserError if the target, a fault or the device is not to be had.
std::unique_ptr<Runner> make_runner(const RunnerSettings& settings);

}  // namespace fissure::fuzz
