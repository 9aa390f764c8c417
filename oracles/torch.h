// The oracles on the caller's own at::Tensors, on any device.
#pragma once

#include <fissure/torch.h>

#include <functional>

#include "oracles/contract.h"
#include "oracles/verdict.h"

namespace fissure::oracles {

struct JudgedCall {
  Verdict verdict;
  std::set<std::string> unjudged;  // As Judge names them.
};

/// Copies the arguments' whole storages, calls `run` once, and judges its outputs and what became
/// of those storages. A fissure::Error that `run` throws is judged too, so the right refusal of an
/// invalid call passes, as does the right IndexOutOfRange. It is meant to take seconds, so for a
/// large call on a GPU, eager runs there too.
JudgedCall judge_call(const Fusion& fusion, const std::vector<TorchArgument>& arguments,
                      const std::function<std::vector<at::Tensor>()>& run,
                      const Contract& contract = {});

/// Runs the fusion in eager on the CPU, applies its updates to the arguments, and gives its outputs
/// as new tensors on `device`. Throws UserError if the call is invalid.
std::vector<at::Tensor> evaluate(const Fusion& fusion, const std::vector<TorchArgument>& arguments,
                                 at::Device device = at::kCPU);

}  // namespace fissure::oracles
