#include "oracles/eager.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linear.h>
#include <fmt/format.h>

#include <ranges>

#include "compiler/graph/op_table.h"
#include "oracles/bound.h"

namespace fissure::oracles {
namespace {

using at::Tensor;

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> cause, Args&&... args) {
  if (!holds) throw std::runtime_error(fmt::format(cause, std::forward<Args>(args)...));
}

struct Step {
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
    for (std::size_t i = 1; i < operands.size(); ++i) values.push_back(extent(i, least));
    return values;
  }

  [[nodiscard]] Tensor filled(at::IntArrayRef sizes, const Tensor& scalar) const {
    context.announce(sizes);
    return scalar.new_empty(sizes, scalar.options().device(context.device)).fill_(scalar);
  }

  [[nodiscard]] Tensor pointwise() const {
    Dims sizes;
    for (const Tensor& operand : operands) sizes = at::infer_size(sizes, operand.sizes());
    context.announce(sizes);
    if (node.is_scalar || context.device.is_cpu()) return eager_pointwise(node, operands);
    std::vector<Tensor> moved = operands;
    for (Tensor& operand : moved) operand = operand.to(context.device);
    return eager_pointwise(node, moved);
  }

  [[nodiscard]] Tensor view() const {
    Tensor y = x;
    switch (node.op) {
      case Op::Permute:
        return x.permute(attributes);
      case Op::Reshape:
        return x.reshape(extents(-1));
      case Op::Expand:
        return x.expand(extents(-1));
      case Op::Flip:
        return x.flip(attributes);
      case Op::Squeeze:
        for (const auto axis : attributes) {
          require(x.size(axis) == 1, "axis {} has size {}, not 1", axis, x.size(axis));
        }
        return x.squeeze(attributes);
      case Op::Broadcast:
        for (const auto axis : attributes) y = y.unsqueeze(axis);
        return y;
      default:
        for (std::size_t i = 0; i < attributes.size(); i += 2) {
          // libtorch's arithmetic overflows on the largest steps, and any past the size are alike.
          const std::int64_t step = std::min(attributes[i + 1], y.size(attributes[i]) + 1);
          y = y.slice(attributes[i], extent(1 + i), extent(2 + i), step);
        }
        return y;
    }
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

  [[nodiscard]] Tensor factory() const {
    if (node.op == Op::Size) return eager_scalar(x.size(attributes[0]), DType::I64);
    if (node.op == Op::Full) return filled(extents(0), x);
    context.announce({extent(0, 0)});
    return at::arange(extent(0), at::TensorOptions(at::kLong).device(context.device));
  }

  /// libtorch raises where there is nothing to reduce, or warns.
  [[nodiscard]] Tensor reduction_of_nothing(const Dims& sizes) const {
    require(node.op != Op::Argmax && node.op != Op::Argmin, "the axis is empty");
    const Bound range = anything(node.dtype);
    Scalar identity = node.op == Op::Prod;
    if (node.op == Op::Mean || node.op == Op::Var) identity = kNan;
    if (node.op == Op::Max || node.op == Op::Min) {
      const std::int64_t key = node.op == Op::Max ? range.low : range.high;
      identity = is_floating(node.dtype) ? Scalar(real_of(key)) : Scalar(key);
    }
    return filled(sizes, eager_scalar(identity, node.dtype));
  }

  [[nodiscard]] Tensor reduction() const {
    const std::int64_t correction = node.op == Op::Var ? extent(1, 0) : 0;
    Dims sizes = x.sizes().vec();
    std::int64_t count = 1;
    for (const auto axis : std::views::reverse(attributes)) {
      count *= sizes[axis];
      sizes.erase(sizes.begin() + axis);
    }
    if (count == 0) return reduction_of_nothing(sizes);
    if (x.numel() == 0) return x.new_empty(sizes, to_torch(node.dtype));
    Tensor y = x;
    switch (node.op) {
      case Op::Sum:
        return x.sum(attributes, false, x.scalar_type());
      case Op::Prod:
        for (const auto axis : attributes) y = y.prod(axis, true, x.scalar_type());
        return y.squeeze(attributes);
      case Op::Max:
        return x.amax(attributes);
      case Op::Min:
        return x.amin(attributes);
      case Op::Mean:
        return x.mean(attributes);
      case Op::Var:
        if (correction < count) return x.var(attributes, at::Scalar(correction));
        return x.var(attributes, at::Scalar(0)).div(0);
      case Op::Argmax:
        return x.argmax(attributes[0]);
      default:
        return x.argmin(attributes[0]);
    }
  }

  [[nodiscard]] Tensor scan() const {
    if (node.op == Op::Cumsum) return x.cumsum(attributes[0], x.scalar_type());
    if (node.op == Op::Cumprod) return x.cumprod(attributes[0], x.scalar_type());
    return std::get<0>(node.op == Op::Cummax ? x.cummax(attributes[0]) : x.cummin(attributes[0]));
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
    if (node.op == Op::Gather || node.op == Op::Scatter) require_index_within(x, axis);
    if (node.op == Op::Scatter) {
      const Tensor source =
          operands[2].dim() == 0 ? operands[2].to(context.device).expand_as(index) : operands[2];
      require_index_within(source, -1);
      return x.size(axis) == 0 ? x.clone() : x.contiguous().scatter(axis, index, source);
    }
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

  [[nodiscard]] Tensor library() const {
    if (node.op == Op::Embedding) return lookup();
    if (node.op == Op::Matmul || node.op == Op::Linear) return matmul();
    const bool descending = attributes[1] != 0;
    if (node.op == Op::Argsort) return x.argsort(/*stable=*/true, attributes[0], descending);
    return std::get<1>(x.topk(extent(1, 0), attributes[0], descending));
  }
};

}  // namespace

Tensor eager(const Node& node, const std::vector<Tensor>& operands, EagerContext& context) {
  const Step step{node, operands, context};
  switch (info(node.op).family) {
    case Family::Pointwise:
      return step.pointwise();
    case Family::View:
      return step.view();
    case Family::Resize:
      return node.op == Op::Pad ? step.pad() : step.cat();
    case Family::Factory:
      return step.factory();
    case Family::Reduction:
      return step.reduction();
    case Family::Scan:
      return step.scan();
    case Family::Lookup:
      return step.lookup();
    case Family::Library:
      return step.library();
    default:
      return step.x.clone();
  }
}

}  // namespace fissure::oracles
