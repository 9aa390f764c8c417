// A fusion's kernels, before there are tensors to call it with: torch.compile knows only their
// sizes and strides, and NVRTC can work on other threads while it goes on tracing.
#include <fissure/executable.h>

#include <bit>
#include <tuple>

#include "compiler/cuda/device.h"
#include "compiler/runtime/inspect.h"
#include "python/bindings/bindings.h"

namespace fissure::python {
namespace {

/// Storage number, sizes, strides and offset, as in a case's call.
using PlannedTensor = std::tuple<std::uint64_t, Dims, Dims, std::int64_t>;

/// Planning looks at addresses and reads nothing, so storages need only be aligned and far apart.
constexpr int kStorageBits = 48;

std::vector<cuda::Source> plan_kernels(const Fusion& fusion, const Options& options,
                                       const py::list& described, int device) {
  std::int64_t zero = 0;
  std::vector<Argument> arguments;
  for (const Input& input : fusion.inputs()) {
    const py::object argument = described[arguments.size()];
    const Node& node = fusion[input.value];
    if (node.is_scalar) {
      arguments.emplace_back(argument.cast<Scalar>());
      continue;
    }
    auto [storage, sizes, strides, offset] = argument.cast<PlannedTensor>();
    const std::uint64_t address = ((storage + 1) << kStorageBits) + (offset * size_of(node.dtype));
    arguments.emplace_back(TensorRef{input.on_host ? &zero : std::bit_cast<void*>(address),
                                     node.dtype, std::move(sizes), std::move(strides)});
  }
  const py::gil_scoped_release release;
  Executable executable(fusion, options);
  return sources_for(executable, arguments, {device});
}

}  // namespace

void bind_kernels(py::module_& module) {
  py::class_<cuda::Source>(module, "Kernel")
      .def_readonly("name", &cuda::Source::name)
      .def(
          "load", [](const cuda::Source& source, int device) { cuda::load(source, device); },
          py::call_guard<py::gil_scoped_release>());
  module.def("plan_kernels", &plan_kernels);
}

}  // namespace fissure::python
