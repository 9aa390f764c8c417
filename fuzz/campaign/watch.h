// Putting a process's death down to a case. The child writes what it is about to do into memory
// that it shares with its parent, so the record is there whatever then happens to the child.
#pragma once

#include <array>
#include <atomic>
#include <filesystem>

#include "fuzz/campaign/testbed.h"
#include "fuzz/process/process.h"

namespace fissure::fuzz {

struct Activity {
  enum class Phase : std::uint8_t { Starting, Idle, Generating, Compiling, Judging };

  std::atomic<Phase> phase = Phase::Starting;
  std::atomic<std::int64_t> position = -1;  // Of the case being generated or judged.
  std::atomic<double> since = now();
  std::atomic<double> weight = 1;       // How many timeouts the case may take, for its size.
  std::array<char, 24> stage{};         // The compiler's, while judging.
  std::atomic<bool> wind_down = false;  // From the parent: begin no other case.

  void begin(Phase next, std::int64_t at = -1);

  /// Whether the phase has lasted too long.
  [[nodiscard]] bool overdue(const Testbed& testbed) const;
};

/// The child's side: runs cases in this process, and records each step before it is taken.
class WatchedRunner {
 public:
  WatchedRunner(const Testbed& testbed, Activity& activity);

  /// These two give the cases a hook that records the compiler's stage.
  void prepare(std::span<corpus::Case> cases);

  /// What the runner throws becomes a failure.
  oracles::Verdict judge(corpus::Case& test_case, std::int64_t position = -1);

  Runner& runner() { return *runner_; }

 private:
  std::unique_ptr<Runner> runner_;
  Activity& activity_;
  std::shared_ptr<Hook> hook_;
};

/// Ends a child that has died or is overdue, and describes that as a Crash or a Hang.
oracles::Failure reap(Process& child, const Activity& activity);

/// Ends the failure's message with what the process had printed.
void add_output(oracles::Failure& failure, const Exit& exit);

/// The process that met this can't judge another case.
bool is_fatal(const oracles::Failure& failure);

/// The reference refused the case: bad input if a user wrote it, and a bug if the generator did.
bool is_invalid_case(const oracles::Failure& failure);

/// The case needs more memory than it may have, or the machine has too little left for it
/// or for the target.
bool lacks_resources(const oracles::Failure& failure);

/// For the verdict on a user's file: throws UserError if the case is invalid or lacks resources.
oracles::Verdict unless_invalid(oracles::Verdict verdict, const std::filesystem::path& file);

}  // namespace fissure::fuzz
