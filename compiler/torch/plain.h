// Fissure reads and writes memory by its address, so it takes only tensors that are their memory.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include "compiler/check.h"

namespace fissure {

/// Throws NotSupported for a subclass that overrides dispatch, a wrapper of torch.func or of
/// functionalization, a lazy negation or conjugation, another layout, device or a forward gradient.
inline void require_plain(const at::Tensor& tensor, std::size_t position) {
  using enum c10::DispatchKey;
  static constexpr c10::DispatchKeySet kPlain(
      {CPU, CUDA, ADInplaceOrView, AutogradCPU, AutogradCUDA, AutocastCPU, AutocastCUDA});
  if (!tensor.defined()) refuse("argument {} is an undefined tensor", position);
  if (tensor.is_neg() || tensor.is_conj()) {
    not_supported("argument {} is a lazy view; pass its resolve_neg().resolve_conj()", position);
  }
  if (!kPlain.isSupersetOf(tensor.key_set()) || !tensor.has_storage()) {
    not_supported(
        "argument {} is no plain strided tensor on a GPU or the CPU; unwrap a subclass, as with "
        "to_local(). Its keys are {}",
        position, toString(tensor.key_set() - kPlain));
  }
  if (tensor.unsafeGetTensorImpl()->autograd_meta() != nullptr && tensor._fw_grad(0).defined()) {
    not_supported("argument {} has a forward gradient, which a fusion would drop", position);
  }
}

/// While it lives, this thread's ops in libtorch are out of the reach of autocast and of modes.
class PlainDispatch {
  c10::impl::ExcludeDispatchKeyGuard excluded_{c10::autocast_dispatch_keyset | c10::python_ks};
};

}  // namespace fissure
