// Fissure computes no gradients, and none may be silently wrong. So a call is refused wherever
// torch would refuse the same update, and a backward pass that reaches one of its results raises.
#pragma once

#include <ATen/core/Tensor.h>

namespace fissure::autograd {

/// Throws UserError if torch would not let the tensor be overwritten.
void check_updatable(const at::Tensor& target, bool value_requires_grad, int position);

/// The result, or the updated target, now depends on `sources` by a step that has no gradient.
at::Tensor mark_computed(const at::Tensor& result, at::TensorList sources);
void mark_overwritten(const at::Tensor& target, at::TensorList sources);

}  // namespace fissure::autograd
