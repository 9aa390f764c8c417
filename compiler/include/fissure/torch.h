// Fissure on at::Tensor: CUDA tensors run on their GPU, on torch's current stream and from its
// allocator, and CPU tensors run on the simulator. Link Fissure::torch.
#pragma once

#include <ATen/core/Tensor.h>
#include <fissure/executable.h>

namespace fissure {

using TorchArgument = std::variant<at::Tensor, Scalar>;

/// Throws NotSupported for a dtype that Fissure lacks.
DType from_torch(at::ScalarType type);
at::ScalarType to_torch(DType dtype);

/// Whether there is a GPU, in which case this loads torch's CUDA library. A C++ program that wants
/// CUDA tensors calls it before its first use of torch.
bool load_torch_cuda();

/// A seed for Op::Uniform, as an i64 tensor of rank 0, from torch's generator for the device. So it
/// follows `manual_seed`, and each replay of a CUDA graph that has captured this draws another.
at::Tensor draw_seed(at::Device device);

/// Where `execute` would run with these arguments.
at::Device device_of(const Fusion& fusion, const std::vector<TorchArgument>& arguments,
                     std::optional<at::Device> device = std::nullopt);

/// Allocates from torch and runs library ops through it.
class TorchContext : public Context {
 public:
  explicit TorchContext(at::Device device);
  [[nodiscard]] Place place() const override;
  Allocation allocate(std::size_t bytes) override;
  void run_library(const LibraryCall& call) override;

 private:
  at::Device device_;
};

/// Runs a call on the device of its tensors. `device` is needed only if there is no such tensor; it
/// is then the current GPU by default, or the CPU where there is none. A host input takes a CPU
/// tensor of rank 0, which has no say in the device. A fusion has no gradient: a backward pass that
/// reaches one of its results raises, and an update that torch would refuse is refused.
std::vector<at::Tensor> execute(Executable& executable, const std::vector<TorchArgument>& arguments,
                                std::optional<at::Device> device = std::nullopt,
                                IndexCheck check = IndexCheck::Deferred);

/// What `execute` would do with these arguments, without compiling or running anything.
Explanation explain(Executable& executable, const std::vector<TorchArgument>& arguments,
                    std::optional<at::Device> device = std::nullopt);

}  // namespace fissure
