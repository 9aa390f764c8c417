#include "oracles/eager.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/complex.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/real.h>
#include <fmt/format.h>

#include <ranges>

#include "compiler/graph/op_table.h"
#include "oracles/bound.h"
#include "oracles/random.h"

namespace fissure::oracles {
namespace {

using at::Tensor;

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> cause, Args&&... args) {
  if (!holds) throw std::runtime_error(fmt::format(cause, std::forward<Args>(args)...));
}

struct EagerOp {
  const Node& node;
  const std::vector<Tensor>& operands;
  EagerContext& context;

  const Tensor& x = operands[0];
  const Dims& attributes = node.attributes;

  [[nodiscard]] std::int64_t extent(std::size_t operand, std::int64_t least = INT64_MIN) const {
    const std::int64_t value =
        *static_cast<const std::int64_t*>(operands[operand].const_data_ptr());
    require(value >= least, "an extent is {}, and must be at least {}", value, least);
    return value;
  }

  [[nodiscard]] Dims extents(std::int64_t least) const {
    Dims values;
    for (std::size_t i = *first_size_operand(node.op); i < operands.size(); ++i)
      values.push_back(extent(i, least));
    return values;
  }

  [[nodiscard]] Tensor filled(at::IntArrayRef sizes, const Tensor& scalar) const {
    context.announce(sizes);
    return at::empty(sizes, scalar.options()
                                .device(context.device)
                                .dtype(is_complex(node.dtype) ? to_torch(node.dtype)
                                                              : scalar.scalar_type()))
        .fill_(scalar);
  }

  [[nodiscard]] Tensor pointwise() const {
    Dims sizes;
    for (const Tensor& operand : operands) sizes = at::infer_size(sizes, operand.sizes());
    context.announce(sizes);
    if (node.is_scalar) return eager_pointwise(node, operands);
    std::vector<Tensor> moved = operands;
    for (Tensor& operand : moved) {
      if (!context.device.is_cpu()) operand = operand.to(context.device);
    }
    if (node.op == Op::Complex) return at::complex(moved[0], moved[1]);
    return eager_pointwise(node, moved);
  }

  [[nodiscard]] Tensor squeeze() const {
    for (const auto axis : attributes) {
      require(x.size(axis) == 1, "axis {} has size {}, not 1", axis, x.size(axis));
    }
    return x.squeeze(attributes);
  }

  [[nodiscard]] Tensor broadcast() const {
    Tensor y = x;
    for (const auto axis : attributes) y = y.unsqueeze(axis);
    return y;
  }

  [[nodiscard]] Tensor slice() const {
    Tensor y = x;
    for (std::size_t i = 0; i < attributes.size(); i += 2) {
      // libtorch's arithmetic overflows on the largest steps, and any past the size are alike.
      const std::int64_t step = std::min(attributes[i + 1], y.size(attributes[i]) + 1);
      y = y.slice(attributes[i], extent(1 + i), extent(2 + i), step);
    }
    return y;
  }

  [[nodiscard]] Tensor pad() const {
    constexpr std::int64_t kWidest = std::int64_t{1} << 60;
    Dims sizes = x.sizes().vec();
    Dims starts(attributes.size());
    Tensor kept = x;
    for (std::size_t i = 0; i < attributes.size(); ++i) {
      const std::int64_t axis = attributes[i];
      const std::int64_t before = std::clamp(extent(2 + 2 * i), -kWidest, kWidest);
      const std::int64_t after = std::clamp(extent(3 + 2 * i), -kWidest, kWidest);
      const std::int64_t first = std::max<std::int64_t>(-before, 0);
      const std::int64_t length = sizes[axis] - first - std::max<std::int64_t>(-after, 0);
      require(length >= 0, "more is cropped than axis {} has", axis);
      kept = kept.narrow(axis, first, length);
      starts[i] = std::max<std::int64_t>(before, 0);
      sizes[axis] += before + after;
    }
    Tensor result = filled(sizes, operands[1]);
    Tensor inside = result;
    for (std::size_t i = 0; i < attributes.size(); ++i) {
      inside = inside.narrow(attributes[i], starts[i], kept.size(attributes[i]));
    }
    inside.copy_(kept);
    return result;
  }

  [[nodiscard]] Tensor cat() const {
    Dims sizes = x.sizes().vec();
    for (std::size_t i = 1; i < operands.size(); ++i) {
      sizes[attributes[0]] += operands[i].size(attributes[0]);
    }
    context.announce(sizes);
    return at::cat(operands, attributes[0]);
  }

  [[nodiscard]] Tensor iota() const {
    context.announce({extent(0, 0)});
    return at::arange(extent(0), at::TensorOptions(at::kLong).device(context.device));
  }

  [[nodiscard]] Tensor uniform() const {
    const Dims sizes = extents(0);
    context.announce(sizes);
    UniformStream stream(operands[1].item<std::int64_t>(), operands[2].item<std::int64_t>(),
                         node.dtype);
    const Tensor unit = at::empty(sizes, x.options());
    const auto fill = [&](auto* data) {
      std::generate_n(data, unit.numel(), [&] { return stream.next(); });
    };
    node.dtype == DType::F64 ? fill(static_cast<double*>(unit.data_ptr()))
                             : fill(static_cast<float*>(unit.data_ptr()));
    return unit.mul_(x).to(context.device);
  }

  /// libtorch raises where there is nothing to reduce, or warns.
  [[nodiscard]] Tensor reduction_of_nothing(const Dims& sizes) const {
    require(node.op != Op::Argmax && node.op != Op::Argmin, "the axis is empty");
    const Bound range = anything(part_of(node.dtype));
    Scalar identity = node.op == Op::Prod;
    if (node.op == Op::Mean || node.op == Op::Var) identity = kNan;
    if (node.op == Op::Max || node.op == Op::Min) {
      const std::int64_t key = node.op == Op::Max ? range.low : range.high;
      identity = is_floating(node.dtype) ? Scalar(real_of(key)) : Scalar(key);
    }
    const Tensor result = filled(sizes, eager_scalar(identity, part_of(node.dtype)));
    // Each part of a mean is 0 / 0.
    return node.op == Op::Mean ? result.mul_(result) : result;
  }

  /// `reduce` is for an operand with elements.
  [[nodiscard]] Tensor reduction(const std::function<Tensor()>& reduce) const {
    Dims sizes = x.sizes().vec();
    for (const auto axis : std::views::reverse(attributes)) sizes.erase(sizes.begin() + axis);
    if (reduced_count() == 0) return reduction_of_nothing(sizes);
    return x.numel() == 0 ? x.new_empty(sizes, to_torch(node.dtype)) : reduce();
  }

  [[nodiscard]] std::int64_t reduced_count() const {
    std::int64_t count = 1;
    for (const auto axis : attributes) count *= x.size(axis);
    return count;
  }

  [[nodiscard]] Tensor product() const {
    Tensor y = x;
    for (const auto axis : attributes) y = y.prod(axis, true, x.scalar_type());
    return y.squeeze(attributes);
  }

  [[nodiscard]] Tensor variance() const {
    const std::int64_t correction = extent(1, 0);
    return reduction([&] {
      if (correction < reduced_count()) return x.var(attributes, at::Scalar(correction));
      return x.var(attributes, at::Scalar(0)).div(0);
    });
  }

  /// The index operand as i64, with 0 for what is out of range.
  [[nodiscard]] Tensor index_below(std::int64_t size) const {
    Tensor index = operands[1].to(at::kLong);
    if (index.numel() == 0) return index;
    const Tensor bad = index.lt(0).logical_or(index.ge(size));
    if (!bad.any().item<bool>()) return index;
    context.met_bad_index = true;
    return index.masked_fill(bad, 0);
  }

  /// libtorch skips this check for an empty index.
  void require_index_within(const Tensor& tensor, std::int64_t free_axis) const {
    for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) {
      require(axis == free_axis || operands[1].size(axis) <= tensor.size(axis),
              "the index is larger than another operand on axis {}", axis);
    }
  }

  [[nodiscard]] Tensor lookup() const {
    const std::int64_t axis = node.op == Op::Embedding ? 0 : attributes[0];
    const Tensor index = index_below(x.size(axis));
    if (node.op == Op::Gather) require_index_within(x, axis);
    Dims sizes = node.op == Op::IndexSelect ? x.sizes().vec() : index.sizes().vec();
    if (node.op == Op::IndexSelect) sizes[axis] = index.numel();
    if (node.op == Op::Embedding) sizes.push_back(x.size(1));
    Dims table_sizes = x.sizes().vec();
    if (node.op == Op::TakeAlongAxis) {
      table_sizes[axis] = sizes[axis];
      table_sizes = sizes = at::infer_size(table_sizes, sizes);
      table_sizes[axis] = x.size(axis);
    }
    context.announce(sizes);
    if (x.numel() == 0 || index.numel() == 0) return x.new_zeros(sizes);
    if (node.op == Op::IndexSelect) return x.index_select(axis, index);
    if (node.op == Op::Embedding) return x.index_select(0, index.flatten()).reshape(sizes);
    return x.expand(table_sizes).gather(axis, index.expand(sizes));
  }

  [[nodiscard]] Tensor scatter(const char* reduce) const {
    const std::int64_t axis = attributes[0];
    const Tensor index = index_below(x.size(axis));
    require_index_within(x, axis);
    Tensor source = operands[2];
    if (source.dim() == 0) source = source.to(x.options()).expand_as(index);
    require_index_within(source, -1);
    if (x.size(axis) == 0) return x.clone();
    if (node.op == Op::ScatterAdd) return x.contiguous().scatter_add(axis, index, source);
    return reduce == nullptr ? x.contiguous().scatter(axis, index, source)
                             : x.contiguous().scatter_reduce(axis, index, source, reduce);
  }

  [[nodiscard]] Tensor grouped_matmul() const {
    const Tensor& b = operands[1];
    const std::int64_t groups = operands[2].size(0);
    require(x.size(-1) == b.size(-2), "the contracted sizes are {} and {}", x.size(-1), b.size(-2));
    require(x.dim() == b.dim() || (x.dim() == 3 ? x : b).size(0) == groups,
            "there is not one matrix for each of {} groups", groups);
    Dims sizes = {x.size(-2), b.size(-1)};
    if (x.dim() == b.dim()) sizes.insert(sizes.begin(), groups);
    context.announce(sizes);
    const Tensor result = x.new_zeros(sizes);
    // A slice clamps its ends to the size.
    for (std::int64_t g = 0, start = 0; g < groups; ++g) {
      const std::int64_t end = std::max(operands[2][g].item<std::int64_t>(), start);
      if (b.dim() == 3) {
        result.slice(0, start, end).copy_(x.slice(0, start, end).mm(b[g]));
      } else if (x.dim() == 3) {
        result.slice(1, start, end).copy_(x[g].mm(b.slice(1, start, end)));
      } else {
        result[g].copy_(x.slice(1, start, end).mm(b.slice(0, start, end)));
      }
      start = end;
    }
    return result;
  }

  [[nodiscard]] Tensor matmul() const {
    const Tensor b = node.op == Op::Linear ? operands[1].t() : operands[1];
    const std::int64_t inner = b.size(std::max<std::int64_t>(b.dim() - 2, 0));
    require(x.size(-1) == inner, "the contracted sizes are {} and {}", x.size(-1), inner);
    const auto batch = [](const Tensor& t) {
      return t.sizes().slice(0, std::max<std::int64_t>(t.dim() - 2, 0));
    };
    Dims sizes = at::infer_size(batch(x), batch(b));
    sizes.insert(sizes.end(), {x.dim() > 1 ? x.size(-2) : 1, b.dim() > 1 ? b.size(-1) : 1});
    context.announce(sizes);
    if (operands.size() == 2) return x.matmul(b);
    require(operands[2].size(0) == b.size(1), "the bias doesn't have a size of {}", b.size(1));
    return at::linear(x, operands[1], operands[2]);
  }

  [[nodiscard]] Tensor result() const {
    const auto type = x.scalar_type();
    const std::int64_t axis = attributes.empty() ? 0 : attributes[0];
    // clang-format off
    switch (node.op) {
      case FISSURE_TABLE_OPS: case Op::Where: case Op::Cast: case Op::Complex: return pointwise();
      case Op::Real: return at::real(x).clone();
      case Op::Imag: return at::imag(x).clone();
      case Op::Input: case Op::Constant: case Op::Copy: case Op::Cut: break;
      case Op::Permute: return x.permute(attributes);
      case Op::Reshape: return x.reshape(extents(-1));
      case Op::Squeeze: return squeeze();
      case Op::Broadcast: return broadcast();
      case Op::Expand: return x.expand(extents(-1));
      case Op::Slice: return slice();
      case Op::Flip: return x.flip(attributes);
      case Op::Pad: return pad();
      case Op::Cat: return cat();
      case Op::Size: return eager_scalar(x.size(axis), DType::I64);
      case Op::Full: return filled(extents(0), x);
      case Op::Iota: return iota();
      case Op::Uniform: return uniform();
      case Op::Sum: return reduction([&] { return x.sum(attributes, false, type); });
      case Op::Prod: return reduction([&] { return product(); });
      case Op::Max: return reduction([&] { return x.amax(attributes); });
      case Op::Min: return reduction([&] { return x.amin(attributes); });
      case Op::Mean: return reduction([&] { return x.mean(attributes); });
      case Op::Var: return variance();
      case Op::Argmax: return reduction([&] { return x.argmax(axis); });
      case Op::Argmin: return reduction([&] { return x.argmin(axis); });
      case Op::Cumsum: return x.cumsum(axis, type);
      case Op::Cumprod: return x.cumprod(axis, type);
      case Op::Cummax: return std::get<0>(x.cummax(axis));
      case Op::Cummin: return std::get<0>(x.cummin(axis));
      case Op::IndexSelect: case Op::Gather: case Op::TakeAlongAxis: case Op::Embedding:
        return lookup();
      case Op::Scatter: case Op::ScatterAdd: return scatter(nullptr);
      case Op::ScatterMax: return scatter("amax");
      case Op::ScatterMin: return scatter("amin");
      case Op::Matmul: case Op::Linear: return matmul();
      case Op::GroupedMatmul: return grouped_matmul();
      case Op::Argsort: return x.argsort(/*stable=*/true, axis, attributes[1] != 0);
      case Op::Topk: return std::get<1>(x.topk(extent(1, 0), axis, attributes[1] != 0));
    }
    // clang-format on
    return x.clone();
  }
};

}  // namespace

Tensor eager(const Node& node, const std::vector<Tensor>& operands, EagerContext& context) {
  if (!is_fp8(node.dtype) || node.op == Op::Cast) return EagerOp{node, operands, context}.result();
  // Any other op only moves 8-bit floats, and libtorch has more kernels for bytes.
  std::vector<Tensor> bytes = operands;
  for (Tensor& operand : bytes) {
    if (operand.is_floating_point()) operand = operand.view(at::kByte);
  }
  return EagerOp{node, bytes, context}.result().view(to_torch(node.dtype));
}

}  // namespace fissure::oracles
