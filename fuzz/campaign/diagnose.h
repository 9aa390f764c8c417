// Ways to learn more about a case than whether it fails.
#pragma once

#include <fissure/executable.h>

#include "fuzz/campaign/sandbox.h"

namespace fissure::fuzz {

/// Arguments with the geometry and the sharing of a call, for planning it. Only tensors on the host
/// have memory behind them, so a call of any size costs nothing.
class PlannedArguments {
 public:
  PlannedArguments(const Fusion& fusion, const corpus::Call& call);
  [[nodiscard]] std::span<const Argument> get() const { return arguments_; }

 private:
  std::vector<Argument> arguments_;
  std::vector<std::unique_ptr<std::uint64_t>> host_values_;
};

/// What the compiler makes of each call: segments, schedules, guards and CUDA source.
std::string explain_case(const corpus::Case& test_case, const std::vector<std::string>& faults,
                         Place place = {});

/// Adds the plan of the failing call, if the compiler gets as far as one.
void explain_into(reports::Finding& finding, const Rig& rig, const corpus::Case& test_case);

/// The compiler's switches, those whose absence changes the least first.
std::vector<std::string> switches_by_reach();

/// What compute-sanitizer says of the case, when `before` runs first.
std::string sanitize(const Rig& rig, std::span<const corpus::Case> before,
                     const corpus::Case& test_case);

/// Throws UserError unless `sanitize` can work.
void require_sanitizer(const Rig& rig);

}  // namespace fissure::fuzz
