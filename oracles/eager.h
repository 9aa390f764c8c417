// One op in libtorch eager. Scalars are tensors of rank 0.
//
// Where libtorch accepts more than <fissure/op.h> does, the difference is checked here; where it
// traps or leaves a result undefined, the operands are masked first.
#pragma once

#include <fissure/torch.h>

#include <functional>

namespace fissure::oracles {

struct EagerContext {
  /// Told the sizes of a result that may be larger than its operands, before it is allocated.
  std::function<void(at::IntArrayRef sizes)> announce = [](at::IntArrayRef) {};
  at::Device device = at::kCPU;  // Of tensors. Scalars stay on the CPU.
  bool met_bad_index = false;
};

/// Throws c10::Error or std::runtime_error, as libtorch does, if the operands don't fit the op.
at::Tensor eager(const Node& node, const std::vector<at::Tensor>& operands, EagerContext& context);
at::Tensor eager_pointwise(const Node& node, const std::vector<at::Tensor>& operands);
at::Tensor eager_scalar(Scalar value, DType dtype);

}  // namespace fissure::oracles
