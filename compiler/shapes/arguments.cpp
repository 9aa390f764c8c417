#include "compiler/shapes/arguments.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <numeric>
#include <optional>

#include "compiler/check.h"
#include "compiler/graph/allocation_axes.h"
#include "compiler/shapes/neighbours.h"
#include "compiler/shapes/overlap.h"

namespace fissure {
namespace {

struct Axis {
  Size size;
  Size stride;
};

void check_layout(const Strided& tensor, const Layout& layout, int input) {
  std::vector<Axis> axes;
  axes.reserve(tensor.shape.size());
  for (std::size_t i = 0; i < tensor.shape.size(); ++i) {
    axes.push_back({tensor.shape[i], tensor.strides[i]});
  }
  const auto split = [&](Axis axis, std::int64_t factor) {
    if (!ask(divides(factor, axis.size))) {
      refuse("input {}: its layout splits a size of {} by {}, which does not divide it", input,
             axis.size.hint(), factor);
    }
    return std::pair{Axis{settle(axis.size / factor), axis.stride * factor},
                     Axis{factor, axis.stride}};
  };
  const auto merge = [&](Axis outer, Axis inner) {
    if (inner.size == 1) return outer;
    if (outer.size != 1 && !ask(equal(outer.stride, inner.stride * inner.size), Topic::Stride)) {
      refuse("input {}: its layout merges two axes, so the stride {} must be {}", input,
             outer.stride.hint(), (inner.stride * inner.size).hint());
    }
    return Axis{outer.size * inner.size, inner.stride};
  };
  axes = allocation_axes(std::move(axes), layout, split, merge);
  Size dense = 1;
  for (std::size_t i = layout.contiguity.size(); i-- > 0;) {
    const Contiguity flag = layout.contiguity[i];
    if (axes[i].size == 1) continue;
    const Size promised = flag == Contiguity::Dense ? dense : 0;
    if (flag != Contiguity::Free && !ask(equal(axes[i].stride, promised), Topic::Stride)) {
      refuse("input {}: allocation axis {} is declared {}, so its stride must be {}, but it is {}",
             input, i, flag == Contiguity::Dense ? "contiguous" : "broadcast", promised.hint(),
             axes[i].stride.hint());
    }
    if (flag != Contiguity::Broadcast) dense = axes[i].stride * axes[i].size;
  }
}

/// The sizes that several inputs have, by their values. Each takes one symbol on all its axes,
/// under a guard: such sizes are nearly always equal by design, and their addresses then have one
/// form.
using SharedSizes = std::map<std::int64_t, std::optional<Size>>;

SharedSizes shared_sizes(std::span<const Argument> arguments) {
  std::map<std::int64_t, const TensorRef*> owners;
  SharedSizes shared;
  for (const Argument& argument : arguments) {
    const auto* tensor = std::get_if<TensorRef>(&argument);
    if (tensor == nullptr) continue;
    for (const std::int64_t size : tensor->sizes) {
      if (owners.try_emplace(size, tensor).first->second != tensor) shared.try_emplace(size);
    }
  }
  return shared;
}

Sizes describe_shape(Algebra& algebra, const Dims& declared, const Dims& sizes, int input,
                     SharedSizes& shared) {
  Sizes shape;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    const std::int64_t size = sizes[axis];
    const Probe probe{Probe::Kind::Size, input, axis};
    if (size < 0) refuse("input {}: axis {} has the negative size {}", input, axis, size);
    if (declared[axis] != kSymbolic && declared[axis] != size) {
      refuse("input {}: axis {} is declared with size {}, but has {}", input, axis, declared[axis],
             size);
    }
    std::optional<Size> unshared;
    std::optional<Size>& twin = shared.contains(size) ? shared[size] : unshared;
    if (declared[axis] == kSymbolic && size >= 2) {
      const Size own = symbol(algebra, probe, size, 2);
      shape.push_back(twin && ask(equal(own, *twin)) ? *twin : own);
    } else {
      ask(equal(symbol(algebra, probe, size), size));
      shape.emplace_back(size);
    }
    if (!twin) twin = shape.back();
  }
  return shape;
}

// From the smallest stride up, each is 0, or continues the axis before it, or is a new symbol.
Sizes describe_strides(Algebra& algebra, const Sizes& shape, const Dims& actual, int input) {
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int axis) { return std::pair{actual[axis], axis}; });
  Sizes strides(shape.size());
  Axis inner{1, 1};
  for (const int axis : order) {
    if (shape[axis] == 1) continue;
    if (actual[axis] < 0) {
      refuse("input {}: axis {} has the negative stride {}", input, axis, actual[axis]);
    }
    const Size stride =
        symbol(algebra, {Probe::Kind::Stride, input, axis}, actual[axis], actual[axis] > 0 ? 1 : 0);
    if (ask(equal(stride, 0), Topic::Stride)) continue;
    const Size dense = inner.stride * inner.size;
    strides[axis] = ask(equal(stride, dense), Topic::Stride) ? dense : stride;
    ask(strides[axis] >= inner.stride, Topic::Stride);
    inner = {shape[axis], strides[axis]};
  }
  return strides;
}

}  // namespace

void check_signature(const Fusion& fusion, std::span<const Argument> arguments) {
  const auto inputs = fusion.inputs();
  if (arguments.size() != inputs.size()) {
    refuse("the fusion has {} inputs, but the call has {} arguments", inputs.size(),
           arguments.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Node& node = fusion[inputs[i].value];
    const auto* tensor = std::get_if<TensorRef>(&arguments[i]);
    if (node.is_scalar != (tensor == nullptr)) {
      refuse("input {} is a {}, but its argument is not", i, node.is_scalar ? "scalar" : "tensor");
    }
    if (tensor == nullptr) continue;
    if (tensor->dtype != node.dtype) {
      refuse("input {} is {}, but its argument is {}", i, name_of(node.dtype),
             name_of(tensor->dtype));
    }
    if (tensor->sizes.size() != node.shape.size() || tensor->strides.size() != node.shape.size()) {
      refuse("input {} has rank {}, but its argument has {} sizes and {} strides", i, node.rank(),
             tensor->sizes.size(), tensor->strides.size());
    }
    if ((std::bit_cast<std::uintptr_t>(tensor->data) & (size_of(node.dtype) - 1)) != 0) {
      refuse("input {} is not aligned to the {} bytes of an element", i, size_of(node.dtype));
    }
  }
}

std::int64_t read_probe(const Fusion& fusion, std::span<const Argument> arguments, Probe probe) {
  const auto* tensor = std::get_if<TensorRef>(&arguments[probe.argument]);
  switch (probe.kind) {
    case Probe::Kind::Size:
      return tensor->sizes[probe.detail];
    case Probe::Kind::Stride:
      return tensor->strides[probe.detail];
    case Probe::Kind::Address:
      return std::bit_cast<std::int64_t>(tensor->data);
    case Probe::Kind::Overlap: {
      const auto& other = std::get<TensorRef>(arguments[probe.detail]);
      return ranges_meet(*tensor, other) ? static_cast<int>(overlap_of(*tensor, other)) : -1;
    }
    case Probe::Kind::Neighbours:
      return std::ssize(find_neighbours(fusion, arguments));
    case Probe::Kind::SelfOverlap:
      return overlaps_itself(*tensor) ? 1 : 0;
    case Probe::Kind::Value:
      break;
  }
  if (tensor == nullptr) {
    return to_bits(std::get<Scalar>(arguments[probe.argument]),
                   fusion[fusion.inputs()[probe.argument].value].dtype);
  }
  std::int64_t bits = 0;
  const int bytes = size_of(part_of(tensor->dtype));
  std::memcpy(&bits, static_cast<const char*>(tensor->data) + probe.detail * bytes, bytes);
  return bits;
}

std::vector<Described> describe(Algebra& algebra, const Fusion& fusion,
                                std::span<const Argument> arguments) {
  std::vector<Described> described(arguments.size());
  SharedSizes shared = shared_sizes(arguments);
  for (int i = 0; i < arguments.size(); ++i) {
    const Input& input = fusion.inputs()[i];
    const auto read = [&](Probe::Kind kind, int part = 0) {
      return symbol(algebra, {kind, i, part}, read_probe(fusion, arguments, {kind, i, part}));
    };
    if (fusion[input.value].is_scalar || input.on_host) {
      described[i].value = read(Probe::Kind::Value);
      if (is_complex(fusion[input.value].dtype))
        described[i].imaginary = read(Probe::Kind::Value, 1);
      continue;
    }
    const auto& actual = std::get<TensorRef>(arguments[i]);
    Strided& tensor = described[i].tensor;
    tensor.shape = describe_shape(algebra, fusion[input.value].shape, actual.sizes, i, shared);
    check_count(tensor.shape, fmt::format("input {}", i));
    tensor.strides.resize(tensor.shape.size());
    described[i].address = read(Probe::Kind::Address);
    if (tensor.empty()) continue;
    tensor.strides = describe_strides(algebra, tensor.shape, actual.strides, i);
    check_layout(tensor, input.layout, i);
  }
  return described;
}

std::vector<Described> as_parts(const Fusion& fusion, std::vector<Described> inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_complex(fusion[fusion.inputs()[i].value].dtype)) continue;
    Strided& tensor = inputs[i].tensor;
    for (Size& stride : tensor.strides) stride = stride * 2;
    tensor.shape.emplace_back(2);
    tensor.strides.emplace_back(1);
  }
  return inputs;
}

int input_number(const Fusion& fusion, Value value) {
  const auto inputs = fusion.inputs();
  return static_cast<int>(std::ranges::lower_bound(inputs, value, {}, &Input::value) -
                          inputs.begin());
}

void check_count(std::span<const Size> shape, std::string_view what) {
  if (!ask(product_of(shape) <= kMostElements)) {
    refuse("{}: the shape {} is past the limit of 2^44 elements", what, to_string(shape));
  }
}

std::string to_string(std::span<const Size> shape) {
  Dims hints;
  for (const Size size : shape) hints.push_back(size.hint());
  return fmt::format("[{}]", fmt::join(hints, ", "));
}

}  // namespace fissure
