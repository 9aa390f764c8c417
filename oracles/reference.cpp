#include "oracles/reference.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>

#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "compiler/torch/plain.h"
#include "oracles/eager.h"
#include "oracles/resources.h"
#include "oracles/validity.h"

namespace fissure::oracles {

struct Reference::State {
  const Fusion& fusion;
  const Inputs& inputs;
  std::int64_t tensor_bytes;

  std::optional<std::string> objection;
  EagerContext context;
  // By node. Tensors are dropped after their last use, but for scalars and results.
  std::vector<at::Tensor> tensors;
  std::vector<Dims> sizes;
  std::vector<std::optional<View>> in_input;

  void bind_inputs() {
    std::vector<at::Tensor> buffers(inputs.buffers.size());
    for (std::size_t i = 0; i < inputs.arguments.size(); ++i) {
      const Value value = fusion.inputs()[i].value;
      const View* view = std::get_if<View>(&inputs.arguments[i]);
      if (view == nullptr) {
        tensors[value.id] =
            eager_scalar(std::get<Scalar>(inputs.arguments[i]), fusion[value].dtype);
        continue;
      }
      in_input[value.id] = *view;
      const auto options = at::TensorOptions(to_torch(view->dtype)).device(context.device);
      if (element_count(view->sizes) == 0) {
        tensors[value.id] = at::empty(view->sizes, options);
        continue;
      }
      at::Tensor& whole = buffers[view->buffer];
      if (!whole.defined()) {
        const Bytes bytes = inputs.buffers[view->buffer];
        whole = at::from_blob(const_cast<std::byte*>(bytes.data()), std::ssize(bytes), at::kByte)
                    .to(context.device);
      }
      tensors[value.id] =
          at::empty({0}, options).set_(whole.storage(), view->offset, view->sizes, view->strides);
    }
  }

  void note_view(int id, Value operand) {
    const at::Tensor& tensor = tensors[id];
    if (!in_input[operand.id] || tensor.numel() == 0 || !tensor.is_alias_of(tensors[operand.id])) {
      return;
    }
    const View& base = *in_input[operand.id];
    const auto shift = tensor.storage_offset() - tensors[operand.id].storage_offset();
    in_input[id] = {base.buffer, base.dtype, sizes[id], tensor.strides().vec(),
                    base.offset + shift};
  }

  void evaluate(const std::vector<Value>& results) {
    const auto nodes = fusion.nodes();
    const std::vector<int> last_use = last_uses(fusion, results);
    double held = 0;
    for (const Bytes buffer : inputs.buffers) held += buffer.size();
    std::vector<double> own_bytes(nodes.size());

    for (int id = 0; id < nodes.size(); ++id) {
      const Node& node = nodes[id];
      const bool is_view = node.op == Op::Input || info(node.op).family == Family::View;
      // A view is free here, but whatever reads it works on all its elements.
      context.announce = [&](at::IntArrayRef result) {
        double bytes = size_of(node.dtype);
        for (const auto size : result) bytes *= size;
        if (bytes + (is_view ? 0 : held) <= tensor_bytes) return;
        throw OutOfResources(
            OutOfResources::Cause::Budget,
            fmt::format("the call needs more than the budget of {} tensor bytes", tensor_bytes));
      };
      if (node.op == Op::Constant) {
        tensors[id] = eager_scalar(node.constant, node.dtype);
      } else if (node.op != Op::Input) {
        std::vector<at::Tensor> operands;
        operands.reserve(node.operands.size());
        for (const Value operand : node.operands) operands.push_back(tensors[operand.id]);
        try {
          tensors[id] = eager(node, operands, context);
        } catch (const c10::Error& error) {
          rethrow_if_out_of_resources();
          objection = fmt::format("{}: {}", info(node.op).name, error.what_without_backtrace());
        } catch (const std::runtime_error& error) {
          if (dynamic_cast<const Error*>(&error) != nullptr) throw;
          objection = fmt::format("{}: {}", info(node.op).name, error.what());
        }
        if (objection) return;
      }
      sizes[id] = tensors[id].sizes().vec();
      context.announce(sizes[id]);
      if (!is_view) held += own_bytes[id] = tensors[id].nbytes();
      if (info(node.op).family == Family::View) note_view(id, node.operands[0]);
      for (const Value operand : node.operands) {
        if (last_use[operand.id] != id || nodes[operand.id].is_scalar) continue;
        tensors[operand.id].reset();
        held -= std::exchange(own_bytes[operand.id], 0);
      }
    }
    for (const Value result : results) tensors[result.id] = tensors[result.id].contiguous().cpu();
  }
};

Reference::Reference(const Fusion& fusion, const Inputs& inputs, std::int64_t tensor_bytes,
                     std::optional<int> gpu)
    : state_(new State{fusion, inputs, tensor_bytes, objection_to_arguments(fusion, inputs)}) {
  State& state = *state_;
  if (state.objection) return;
  const c10::InferenceMode without_autograd;
  const PlainDispatch plain;
  if (gpu) state.context.device = at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(*gpu));
  state.tensors.resize(fusion.nodes().size());
  state.sizes.resize(fusion.nodes().size());
  state.in_input.resize(fusion.nodes().size());
  state.bind_inputs();
  state.evaluate(results_of(fusion));
  state.context.announce = nullptr;
  if (!state.objection) state.objection = objection_to_updates(fusion, *this);
}

Reference::~Reference() = default;

const std::optional<std::string>& Reference::objection() const { return state_->objection; }
const Dims& Reference::sizes(Value value) const { return state_->sizes[value.id]; }
std::optional<View> Reference::in_input(Value value) const { return state_->in_input[value.id]; }
bool Reference::met_bad_index() const { return state_->context.met_bad_index; }

Bytes Reference::elements(Value value) const {
  const at::Tensor& tensor = state_->tensors[value.id];
  return {static_cast<const std::byte*>(tensor.const_data_ptr()), tensor.nbytes()};
}

std::vector<Value> results_of(const Fusion& fusion) {
  std::vector<Value> results;
  for (const Output& output : fusion.outputs()) results.push_back(output.value);
  for (const Update& update : fusion.updates()) results.push_back(update.value);
  return results;
}

std::vector<int> last_uses(const Fusion& fusion, std::span<const Value> kept) {
  const auto nodes = fusion.nodes();
  std::vector<int> last(nodes.size(), -1);
  for (int id = 0; id < nodes.size(); ++id) {
    for (const Value operand : nodes[id].operands) last[operand.id] = id;
  }
  for (const Value value : kept) last[value.id] = nodes.size();
  return last;
}

void keep_libtorch_to_one_thread() { at::set_num_threads(1); }

}  // namespace fissure::oracles
