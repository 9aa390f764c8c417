// Calls on torch's tensors. It reaches CUDA through torch's device-generic
// interfaces, so that it links against the CPU libraries alone.
#include <ATen/Context.h>
#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/GradMode.h>
#include <dlfcn.h>
#include <fissure/torch.h>

#include <algorithm>
#include <array>
#include <limits>

#include "compiler/check.h"
#include "compiler/cuda/device.h"
#include "compiler/shapes/arguments.h"
#include "compiler/shapes/overlap.h"
#include "compiler/torch/autograd.h"
#include "compiler/torch/library.h"
#include "compiler/torch/plain.h"

namespace fissure {
namespace {

// In the order of DType.
constexpr std::array kTorchTypes = {
    at::kDouble,        at::kFloat,       at::kHalf,         at::kBFloat16,     at::kLong,
    at::kInt,           at::kBool,        at::kShort,        at::kChar,         at::kByte,
    at::kFloat8_e4m3fn, at::kFloat8_e5m2, at::kComplexFloat, at::kComplexDouble};
static_assert(kTorchTypes.size() == std::size(kDTypeTable));

/// With the index of the current GPU, if it has none.
at::Device resolved(at::Device device) {
  if (device.is_cpu()) return at::kCPU;
  if (!device.is_cuda()) not_supported("tensors on {}: use cuda or cpu", device.str());
  if (!load_torch_cuda())
    refuse("{} was asked for, but there is no GPU: {}", device.str(),
           cuda::driver_status().problem);
  at::globalContext().lazyInitDevice(at::kCUDA);
  return device.has_index() ? device : c10::impl::getDeviceGuardImpl(at::kCUDA)->getDevice();
}

/// `argument` keeps the capacity of its vectors, so that a repeated call allocates nothing here.
void describe(const at::Tensor& tensor, std::size_t position, Argument& argument) {
  auto* ref = std::get_if<TensorRef>(&argument);
  if (ref == nullptr) ref = &argument.emplace<TensorRef>();
  ref->dtype = from_torch(tensor.scalar_type());
  ref->data = const_cast<void*>(tensor.const_data_ptr());
  ref->sizes.assign(tensor.sizes().begin(), tensor.sizes().end());
  ref->strides.assign(tensor.strides().begin(), tensor.strides().end());
  const std::int64_t span = span_bytes(*ref);
  const std::int64_t needed = (tensor.storage_offset() * size_of(ref->dtype)) + span;
  if (span > 0 && needed > tensor.storage().nbytes()) {
    refuse("argument {} needs {} bytes, but its storage has been resized to {}", position, needed,
           tensor.storage().nbytes());
  }
}

void describe(const std::vector<TorchArgument>& arguments, std::vector<Argument>& described) {
  described.resize(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<at::Tensor>(&arguments[i])) {
      describe(*tensor, i, described[i]);
    } else {
      described[i] = std::get<Scalar>(arguments[i]);
    }
  }
}

void check_arguments(const Fusion& fusion, const std::vector<TorchArgument>& arguments) {
  if (arguments.size() != fusion.inputs().size()) {
    refuse("the fusion has {} inputs, but the call has {} arguments", fusion.inputs().size(),
           arguments.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<at::Tensor>(&arguments[i])) require_plain(*tensor, i);
  }
}

/// Which results of a call autograd has to hear of.
class Gradients {
 public:
  Gradients(const Fusion& fusion, const std::vector<TorchArgument>& arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const auto* tensor = std::get_if<at::Tensor>(&arguments[i]);
      if (tensor == nullptr || !tensor->requires_grad() || !c10::GradMode::is_enabled()) continue;
      sources.push_back(*tensor);
      required_.resize(fusion.nodes().size());
      required_[fusion.inputs()[i].value.id] = true;
    }
    for (std::size_t id = 0; id < required_.size(); ++id) {
      const Node& node = fusion.nodes()[id];
      if (node.is_scalar || is_integer(node.dtype) || node.dtype == DType::Bool) continue;
      for (const Value operand : node.operands) required_[id] = required_[id] || reach(operand);
    }
  }

  [[nodiscard]] bool reach(Value value) const { return !required_.empty() && required_[value.id]; }

  std::vector<at::Tensor> sources;  // The arguments that require one.

 private:
  std::vector<bool> required_;  // By node; empty if there are no sources.
};

at::Device device_of(std::span<const Input> inputs, const std::vector<TorchArgument>& arguments,
                     std::optional<at::Device> device) {
  if (device) device = resolved(*device);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto* tensor = std::get_if<at::Tensor>(&arguments[i]);
    if (tensor == nullptr) continue;
    if (inputs[i].on_host) {
      if (!tensor->is_cpu()) {
        refuse("argument {} is on {}, but its input stays on the host", i, tensor->device().str());
      }
    } else if (!device) {
      device = tensor->device();
    } else if (tensor->device() != *device) {
      refuse("argument {} is on {}, but the call runs on {}; only a host input may differ", i,
             tensor->device().str(), device->str());
    }
  }
  return device ? *device : resolved(load_torch_cuda() ? at::kCUDA : at::kCPU);
}

const at::Tensor* target_of(const Fusion& fusion, const Update& update,
                            const std::vector<TorchArgument>& arguments) {
  return std::get_if<at::Tensor>(&arguments[input_number(fusion, update.target)]);
}

std::int64_t elements_from(const void* base, const TensorRef& tensor) {
  if (std::ranges::count(tensor.sizes, 0) > 0) return 0;
  return (static_cast<const char*>(tensor.data) - static_cast<const char*>(base)) /
         size_of(tensor.dtype);
}

at::Tensor view_of(const at::Tensor& input, const TensorRef& view) {
  // A view that is made without grad mode would still require grad.
  return (input.requires_grad() ? input.detach() : input)
      .as_strided(view.sizes, view.strides,
                  input.storage_offset() + elements_from(input.const_data_ptr(), view));
}

/// Built without the dispatcher, which would cost more than all the rest of a small call.
at::Tensor new_tensor(Result& result, at::Device device, Context& context) {
  if (!result.allocation.owner) result.allocation = context.allocate(0);
  const Allocation& memory = result.allocation;
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(*static_cast<const c10::Storage*>(memory.owner.get())),
      c10::DispatchKeySet(device.is_cuda() ? c10::DispatchKey::CUDA : c10::DispatchKey::CPU),
      c10::scalarTypeToTypeMeta(to_torch(result.tensor.dtype)));
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(at::IntArrayRef(result.tensor.sizes),
                                                      at::IntArrayRef(result.tensor.strides),
                                                      elements_from(memory.data, result.tensor));
  return tensor;
}

}  // namespace

DType from_torch(at::ScalarType type) {
  const auto* found = std::ranges::find(kTorchTypes, type);
  if (found == kTorchTypes.end()) {
    not_supported("the dtype {} is not supported", c10::toString(type));
  }
  return static_cast<DType>(found - kTorchTypes.begin());
}

at::ScalarType to_torch(DType dtype) { return kTorchTypes.at(static_cast<std::size_t>(dtype)); }

bool load_torch_cuda() {
  static const bool loaded = [] {
    if (cuda::device_count() == 0) return false;
    if (dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_GLOBAL) == nullptr) {
      refuse("there is a GPU, but torch's CUDA library does not load: {}", dlerror());
    }
    return true;
  }();
  return loaded;
}

TorchContext::TorchContext(at::Device device) : device_(resolved(device)) {}

Place TorchContext::place() const {
  const bool deterministic = at::globalContext().deterministicAlgorithms();
  if (device_.is_cpu()) return {.deterministic = deterministic};
  const auto* cuda = c10::impl::getDeviceGuardImpl(at::kCUDA);
  return {device_.index(), cuda->getStreamNativeHandle(cuda->getStream(device_)), deterministic};
}

Allocation TorchContext::allocate(std::size_t bytes) {
  const c10::DeviceGuard guard(device_);
  c10::Allocator* allocator = device_.is_cpu()
                                  ? c10::GetCPUAllocator()
                                  : at::detail::getCUDAHooks().getCUDADeviceAllocator();
  auto storage = std::make_shared<c10::Storage>(c10::Storage::use_byte_size_t(), bytes,
                                                allocator->allocate(bytes), allocator,
                                                /*resizable=*/true);
  return {storage->mutable_data(), std::move(storage)};
}

void TorchContext::run_library(const LibraryCall& call) { run_in_libtorch(call, device_); }

at::Tensor draw_seed(at::Device device) {
  const PlainDispatch plain;
  return at::empty({}, at::TensorOptions(at::kLong).device(resolved(device))).random_();
}

at::Device device_of(const Fusion& fusion, const std::vector<TorchArgument>& arguments,
                     std::optional<at::Device> device) {
  check_arguments(fusion, arguments);
  return device_of(fusion.inputs(), arguments, device);
}

std::vector<at::Tensor> execute(Executable& executable, const std::vector<TorchArgument>& arguments,
                                std::optional<at::Device> device, IndexCheck check) {
  const Fusion& fusion = executable.fusion();
  check_arguments(fusion, arguments);
  const Gradients gradients(fusion, arguments);

  // A copy-on-write target moves to memory of its own, before any address is taken.
  for (const Update& update : fusion.updates()) {
    const at::Tensor* target = target_of(fusion, update, arguments);
    if (target == nullptr) continue;
    autograd::check_updatable(*target, gradients.reach(update.value),
                              input_number(fusion, update.target));
    target->mutable_data_ptr();
  }

  // Taken, rather than shared, in case a hook makes a call of its own.
  thread_local std::vector<Argument> spare;
  std::vector<Argument> described = std::move(spare);
  describe(arguments, described);
  const at::Device chosen = device_of(fusion.inputs(), arguments, device);

  TorchContext context(chosen);
  const auto note_updates = [&] {
    for (const Update& update : fusion.updates()) {
      const at::Tensor& target = *target_of(fusion, update, arguments);
      if (gradients.reach(update.target) || gradients.reach(update.value)) {
        autograd::mark_overwritten(target, gradients.sources);
      } else if (!target.is_inference()) {
        target.unsafeGetTensorImpl()->bump_version();
      }
    }
  };
  std::vector<Result> results;
  try {
    results = executable.execute(described, context, check);
  } catch (const IndexOutOfRange&) {
    note_updates();
    throw;
  }
  spare = std::move(described);
  note_updates();

  std::vector<at::Tensor> outputs;
  outputs.reserve(results.size());
  for (Result& result : results) {
    if (result.input < 0) {
      outputs.push_back(new_tensor(result, chosen, context));
    } else {
      const auto& input = std::get<at::Tensor>(arguments[result.input]);
      outputs.push_back(result.is_input ? input : view_of(input, result.tensor));
    }
    if (!result.is_input && gradients.reach(fusion.outputs()[outputs.size() - 1].value)) {
      outputs.back() = autograd::mark_computed(outputs.back(), gradients.sources);
    }
  }
  return outputs;
}

Explanation explain(Executable& executable, const std::vector<TorchArgument>& arguments,
                    std::optional<at::Device> device) {
  check_arguments(executable.fusion(), arguments);
  std::vector<Argument> described;
  describe(arguments, described);
  const TorchContext context(device_of(executable.fusion().inputs(), arguments, device));
  return executable.explain(described, context.place());
}

}  // namespace fissure
