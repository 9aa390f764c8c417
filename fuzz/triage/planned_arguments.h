#pragma once

#include <fissure/context.h>

#include "case_format/case.h"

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

}  // namespace fissure::fuzz
