// What cases run on: a target, a device, the planted faults, and how to make a Runner of them.
// Everything in this folder takes a Testbed, so it is tested with a Runner that fails to order.
#pragma once

#include <functional>

#include "fuzz/generator/generator.h"
#include "fuzz/runner.h"
#include "reports/record.h"

namespace fissure::fuzz {

inline constexpr double kNever = 1e300;

struct Testbed {
  RunnerSettings runner;
  std::function<std::unique_ptr<Runner>(const RunnerSettings&)> make_runner;
  GeneratorSettings generator;  // What the target supports.
  reports::Environment environment;
  double timeout = 60;  // A case that takes more seconds than this hangs.
  int batch_size = 64;  // The most cases that a worker is given at once.
  int gpus = 0;         // Visible ones.
  int gpu = 0;          // The one of those to use.

  double deadline = kNever;       // As `now` counts. Any wait for a case ends there.
  std::function<void()> on_wait;  // Is called many times a second during such a wait.

  /// Fissure's own compiler has switches, plans and a simulator, and judges a case in milliseconds.
  [[nodiscard]] bool is_own_compiler() const { return runner.target == "fissure"; }

  /// Jobs take the GPUs in turn.
  [[nodiscard]] Testbed for_job(int job) const;

  /// Gives the calling process, which must not have used CUDA, its GPU and a Runner.
  [[nodiscard]] std::unique_ptr<Runner> start() const;
};

/// How long a Runner may take to start, or to compile a batch.
inline constexpr double kPatienceSeconds = 600;

}  // namespace fissure::fuzz
