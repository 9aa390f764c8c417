#include "compiler/torch/library.h"

#include <ATen/Context.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/argsort.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/matmul.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/topk.h>
#include <fissure/torch.h>

#include "compiler/torch/plain.h"

namespace fissure {
namespace {

using Operands = std::vector<at::Tensor>;

at::Tensor borrow(const TensorRef& tensor, at::Device device) {
  return at::for_blob(tensor.data, tensor.sizes)
      .strides(at::IntArrayRef(tensor.strides))
      .options(at::TensorOptions(to_torch(tensor.dtype)).device(device))
      .target_device(device)
      .make_tensor();
}

/// Vectors become matrices here, since torch would resize the result to do that.
void multiply(at::Tensor result, at::Tensor a, at::Tensor b) {
  if (b.dim() == 1) {
    b = b.unsqueeze(-1);
    result = result.unsqueeze(-1);
  }
  if (a.dim() == 1) {
    a = a.unsqueeze(0);
    result = result.unsqueeze(-2);
  }
  at::matmul_out(result, a, b);
}

void linear(const at::Tensor& result, const Operands& operands) {
  at::Tensor rows = result.view({-1, result.size(-1)});
  const at::Tensor x = operands[0].reshape({rows.size(0), operands[0].size(-1)});
  if (operands.size() == 3) {
    at::addmm_out(rows, operands[2], x, operands[1].t());
  } else {
    at::mm_out(rows, x, operands[1].t());
  }
}

/// A product for each group, which takes a wait for the ends. libtorch's own grouped product has
/// only bf16, and traps unless each group is aligned.
void multiply_groups(const at::Tensor& result, const at::Tensor& a, const at::Tensor& b,
                     const at::Tensor& ends) {
  const std::int64_t size = b.dim() == 3 ? a.size(0) : a.dim() == 3 ? b.size(1) : a.size(1);
  const at::Tensor on_host = ends.to(at::kCPU, at::kLong).contiguous();
  std::int64_t start = 0;
  for (std::int64_t g = 0; g < on_host.numel(); ++g) {
    const std::int64_t end =
        std::clamp(static_cast<const std::int64_t*>(on_host.data_ptr())[g], start, size);
    const auto group = [&](const at::Tensor& x, int axis) { return x.slice(axis, start, end); };
    if (b.dim() == 3) {
      multiply(group(result, 0), group(a, 0), b[g]);
    } else if (a.dim() == 3) {
      group(result, 1).copy_(a[g].mm(group(b, 1)));
    } else {
      multiply(result[g], group(a, 1), group(b, 0));
    }
    start = end;
  }
  if (result.dim() == 2) result.slice(b.dim() == 3 ? 0 : 1, start).zero_();
}

/// On a GPU libtorch sorts by bits, which puts a NaN with its sign set below all numbers.
at::Tensor with_one_nan(const at::Tensor& keys) {
  if (!keys.is_floating_point()) return keys;
  return keys.masked_fill(keys.isnan(), std::numeric_limits<float>::quiet_NaN());
}

/// libtorch scatters no 8-bit floats.
at::Tensor movable(const at::Tensor& x) { return x.element_size() == 1 ? x.view(at::kByte) : x; }

}  // namespace

void run_in_libtorch(const LibraryCall& call, c10::Device device) {
  const PlainDispatch plain;
  Operands operands;
  operands.reserve(call.operands.size());
  for (const TensorRef& operand : call.operands) operands.push_back(borrow(operand, device));
  at::Tensor result = borrow(call.result, device);
  const Dims& attributes = call.attributes;
  if (call.op == Op::Matmul) {
    multiply(result, operands[0], operands[1]);
  } else if (call.op == Op::Linear) {
    linear(result, operands);
  } else if (call.op == Op::GroupedMatmul) {
    multiply_groups(result, operands[0], operands[1], operands[2]);
  } else if (call.op == Op::Scatter) {
    movable(result.copy_(operands[0])).scatter_(attributes[0], operands[1], movable(operands[2]));
  } else if (call.op == Op::ScatterAdd) {
    // Unless it is to be deterministic, torch adds by atomics, and those of f32 flush subnormals.
    const bool flushes =
        result.scalar_type() == at::kFloat && !at::globalContext().deterministicAlgorithms();
    const auto wide = flushes ? at::kDouble : result.scalar_type();
    result.copy_(
        operands[0].to(wide).scatter_add(attributes[0], operands[1], operands[2].to(wide)));
  } else if (call.op == Op::Argsort) {
    at::argsort_out(result, with_one_nan(operands[0]), /*stable=*/true, attributes[0],
                    attributes[1] != 0);
  } else {
    ensure(call.op == Op::Topk, "torch: not a library op");
    at::Tensor values = at::empty(result.sizes(), operands[0].options());
    at::topk_out(values, result, with_one_nan(operands[0]), result.size(attributes[0]),
                 attributes[0], attributes[1] != 0);
  }
}

}  // namespace fissure
