// Is this result wrong? A Judge evaluates one call with the reference, and then holds what a target
// did against it. Free of libtorch.
#pragma once

#include <fissure/fusion.h>

#include <functional>
#include <memory>

#include "oracles/contract.h"
#include "oracles/effort.h"
#include "oracles/memory.h"
#include "oracles/verdict.h"

namespace fissure::oracles {

/// What a target did with one call.
struct Outcome {
  enum class Kind : std::uint8_t {
    Ran,
    Refused,   // As the caller's mistake.
    Declined,  // As not supported.
    Failed,    // An internal check.
    Faulted,   // On the device.
    Crashed,   // In a process of its own.
  };
  Kind kind = Kind::Ran;
  std::string message;  // Its first line holds nothing of the case, where the target can help it.

  /// The call, from the same inputs each time. After a refusal, one run without outputs. None
  /// if the report of an index out of range came in the place of the results.
  std::vector<CallResult> runs;

  /// Whether it reported an index out of range, if it is a target that does.
  std::optional<bool> raised_index_flag;

  /// What is wrong with the call of a program that ran, and how much of it could be judged. Eager
  /// in the target's own environment is a program's reference, so it is judged there.
  std::optional<Failure> failure;
  ElementCount elements;
};

/// What the outcome of a valid call says by itself. A declined call is added to the verdict's
/// counts.
std::optional<Failure> failure_of(const Outcome& outcome, Verdict& verdict);

/// Adds a program's call to the verdict's counts, and sets its failure if it has one.
void count_program_call(const Inputs& inputs, const Outcome& outcome, Verdict& verdict);

/// Makes a call of Fissure, and gives an outcome without runs that says how it ended.
/// Running out of memory is no outcome: that throws OutOfResources.
Outcome attempt(const std::function<void()>& call);

struct JudgeSettings {
  Contract contract;
  std::int64_t tensor_bytes = std::int64_t{4} << 30;
  /// Holds the target and eager against the bounds even where their bits agree, which tests the
  /// bounds themselves.
  bool always_bound = false;
  Effort effort;
  std::optional<int> eager_gpu;  // Where eager runs, if not on the CPU.
};

class Judge {
 public:
  /// The fusion and the inputs must outlive the Judge, unchanged. It throws OutOfResources, as
  /// `judge` does, if the call needs more than the settings allow or the machine has.
  Judge(const Fusion& fusion, const Inputs& inputs, const JudgeSettings& settings = {});
  ~Judge();

  /// Why the call is invalid, if it is.
  [[nodiscard]] const std::optional<std::string>& objection() const;

  /// For a valid call.
  [[nodiscard]] bool meets_bad_index() const;

  /// Adds the call to the verdict's counts, and sets its failure if the outcome is wrong.
  void judge(const Outcome& outcome, Verdict& verdict);

  /// The results, such as "output 0", that passed only because little could be said of them.
  [[nodiscard]] const std::set<std::string>& unjudged() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fissure::oracles
