#include "fuzz/triage/planned_arguments.h"

#include <bit>

#include "case_format/data.h"

namespace fissure::fuzz {

PlannedArguments::PlannedArguments(const Fusion& fusion, const corpus::Call& call) {
  for (const corpus::Argument& argument : call.arguments) {
    const auto* tensor = std::get_if<corpus::TensorArgument>(&argument);
    if (tensor == nullptr) {
      arguments_.emplace_back(std::get<Scalar>(argument));
      continue;
    }
    const corpus::Storage& storage = call.storages[tensor->storage];
    const std::size_t start = tensor->offset * size_of(storage.dtype);
    // No storage is as large as this distance between them.
    const std::uintptr_t base = (std::uintptr_t{1} + tensor->storage) << 44;
    void* data = std::bit_cast<void*>(base + start);
    const std::size_t input = arguments_.size();
    if (input < fusion.inputs().size() && fusion.inputs()[input].on_host) {
      data = host_values_.emplace_back(std::make_unique<std::uint64_t>()).get();
      const Scalar value =
          tensor->offset < storage.elements ? corpus::element_at(storage, tensor->offset) : 0.0;
      corpus::fill({.dtype = storage.dtype,
                    .elements = 1,
                    .data = {.kind = corpus::Data::Kind::Values, .values = {value}}},
                   data);
    }
    arguments_.emplace_back(TensorRef{data, storage.dtype, tensor->sizes, tensor->strides});
  }
}

}  // namespace fissure::fuzz
