#include "compiler/torch/autograd.h"

#include <fissure/error.h>
#include <torch/csrc/autograd/VariableTypeUtils.h>
#include <torch/csrc/autograd/custom_function.h>

namespace fissure::autograd {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct FusionResult : torch::autograd::Function<FusionResult> {
  /// The result comes by pointer, so that autograd does not take it for an input.
  static at::Tensor forward(AutogradContext* context, const at::Tensor* result, bool in_place,
                            at::TensorList /*sources*/) {
    if (in_place) context->mark_dirty({*result});
    return *result;
  }

  static variable_list backward(AutogradContext* /*context*/, const variable_list& /*gradients*/) {
    TORCH_CHECK_NOT_IMPLEMENTED(
        false,
        "the backward pass has reached a result of a Fissure fusion, which has no gradient; "
        "call the fusion inside a torch.autograd.Function, or under torch.no_grad()");
  }
};

}  // namespace

void check_updatable(const at::Tensor& target, bool value_requires_grad, int position) {
  try {
    TORCH_CHECK(!target.is_inference() || c10::InferenceMode::is_enabled(),
                "it is an inference tensor, and this call is outside inference mode");
    torch::autograd::check_inplace(target, value_requires_grad || target.requires_grad());
  } catch (const c10::Error& error) {
    throw UserError(c10::str("argument ", position, " can't be updated: ", error.msg()));
  }
}

at::Tensor mark_computed(const at::Tensor& result, at::TensorList sources) {
  return FusionResult::apply(&result, false, sources);
}

void mark_overwritten(const at::Tensor& target, at::TensorList sources) {
  // Autograd wants a tensor that was written to be the first input.
  std::vector<at::Tensor> inputs = {target};
  inputs.insert(inputs.end(), sources.begin(), sources.end());
  FusionResult::apply(&target, true, at::TensorList(inputs));
}

}  // namespace fissure::autograd
