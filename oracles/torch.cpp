#include "oracles/torch.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include "compiler/check.h"
#include "compiler/shapes/arguments.h"
#include "oracles/judge.h"
#include "oracles/reference.h"
#include "oracles/resources.h"

namespace fissure::oracles {
namespace {

/// The storages that tensors lie in, numbered as they are met.
class Storages {
 public:
  View view_of(const at::Tensor& tensor) {
    std::size_t buffer = 0;
    while (buffer < wholes_.size() && !wholes_[buffer].is_alias_of(tensor)) ++buffer;
    if (buffer == wholes_.size()) {
      wholes_.push_back(at::empty({0}, tensor.options().dtype(at::kByte)).set_(tensor.storage()));
    }
    return {static_cast<int>(buffer), from_torch(tensor.scalar_type()), tensor.sizes().vec(),
            tensor.strides().vec(), tensor.storage_offset()};
  }

  /// Copies of what they hold now, which last as long as this does.
  std::vector<Bytes> snapshot() {
    std::vector<Bytes> buffers;
    for (const at::Tensor& whole : wholes_) {
      copies_.push_back(whole.to(at::kCPU, at::kByte, /*non_blocking=*/false, /*copy=*/true));
      buffers.emplace_back(static_cast<const std::byte*>(copies_.back().const_data_ptr()),
                           whole.numel());
    }
    return buffers;
  }

  Inputs inputs_from(const std::vector<TorchArgument>& arguments) {
    Inputs inputs;
    for (const TorchArgument& argument : arguments) {
      if (const auto* tensor = std::get_if<at::Tensor>(&argument)) {
        inputs.arguments.emplace_back(view_of(*tensor));
      } else {
        inputs.arguments.emplace_back(std::get<Scalar>(argument));
      }
    }
    inputs.buffers = snapshot();
    return inputs;
  }

 private:
  std::vector<at::Tensor> wholes_;  // As bytes.
  std::vector<at::Tensor> copies_;
};

/// Eager takes about a second over a product of matrices of this size.
constexpr std::int64_t kMostBytesOnCpu = 32 << 20;

std::optional<int> gpu_of(const std::vector<TorchArgument>& arguments) {
  for (const TorchArgument& argument : arguments) {
    const auto* tensor = std::get_if<at::Tensor>(&argument);
    if (tensor != nullptr && tensor->is_cuda()) return tensor->get_device();
  }
  return std::nullopt;
}

}  // namespace

JudgedCall judge_call(const Fusion& fusion, const std::vector<TorchArgument>& arguments,
                      const std::function<std::vector<at::Tensor>()>& run,
                      const Contract& contract) {
  Storages storages;
  const Inputs inputs = storages.inputs_from(arguments);
  std::optional<Judge> judge;
  const std::optional<int> gpu = gpu_of(arguments);
  JudgeSettings settings = {.contract = contract,
                            .tensor_bytes = gpu ? kMostBytesOnCpu : INT64_MAX,
                            .effort = {.depth = 1 << 27, .breadth = 1 << 24}};
  try {
    judge.emplace(fusion, inputs, settings);
  } catch (const OutOfResources& error) {
    if (error.cause != OutOfResources::Cause::Budget) throw;
    settings.tensor_bytes = INT64_MAX;
    settings.eager_gpu = gpu;
    judge.emplace(fusion, inputs, settings);
  }

  CallResult result;
  bool raised = false;
  Outcome outcome = attempt([&] {
    try {
      for (const at::Tensor& output : run()) result.outputs.push_back(storages.view_of(output));
    } catch (const IndexOutOfRange&) {
      raised = true;
    }
  });
  outcome.raised_index_flag = raised;
  if (outcome.kind != Outcome::Kind::Faulted) result.buffers = storages.snapshot();
  if (!raised) outcome.runs.push_back(std::move(result));
  Verdict verdict;
  judge->judge(outcome, verdict);
  return {verdict, judge->unjudged()};
}

std::vector<at::Tensor> evaluate(const Fusion& fusion, const std::vector<TorchArgument>& arguments,
                                 at::Device device) {
  Storages storages;
  const Inputs inputs = storages.inputs_from(arguments);
  const Reference reference(fusion, inputs, INT64_MAX);
  if (reference.objection()) refuse("{}", *reference.objection());
  const auto tensor_of = [&](Value value) {
    return at::from_blob(const_cast<std::byte*>(reference.elements(value).data()),
                         reference.sizes(value), to_torch(fusion[value].dtype));
  };
  const auto argument_of = [&](Value input) -> const at::Tensor& {
    return std::get<at::Tensor>(arguments[input_number(fusion, input)]);
  };
  for (const Update& update : fusion.updates()) {
    argument_of(update.target).copy_(tensor_of(update.value));
  }
  std::vector<at::Tensor> outputs;
  for (const Output& output : fusion.outputs()) {
    const at::Tensor tensor =
        fusion[output.value].op == Op::Input ? argument_of(output.value) : tensor_of(output.value);
    outputs.push_back(
        tensor.to(device, tensor.scalar_type(), /*non_blocking=*/false, /*copy=*/true));
  }
  return outputs;
}

}  // namespace fissure::oracles
