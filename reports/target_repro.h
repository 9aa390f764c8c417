// The repro of a finding in another compiler. It calls that compiler as the fuzzer did, on the same
// device, and asserts what the oracles found wrong, with the values or bounds written out.
#pragma once

#include "oracles/verdict.h"
#include "reports/python_inputs.h"

namespace fissure::reports {

struct TargetScript {
  python::Arrays arrays = python::Arrays::Torch;
  std::string device;
  std::string source;      // The target's: its imports, and then what defines `call(*inputs)`.
  std::vector<int> calls;  // To make, in order. The failure is in the last.
  std::string assertion;   // For a result that was too malformed to be judged.
  double timeout = 0;      // In seconds, after which the script gives up on a hang.
};

std::string target_repro(const corpus::Case& test_case, const TargetScript& script,
                         const std::optional<oracles::Failure>& failure);

}  // namespace fissure::reports
