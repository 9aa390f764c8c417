#include <fissure/fusion.h>

#include <algorithm>

#include "compiler/check.h"
#include "compiler/graph/allocation_axes.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/inference.h"
#include "compiler/graph/op_table.h"

namespace fissure {
namespace {

/// Far more than any memory format needs. It keeps the work of checking a call small.
constexpr int kMaxTransforms = 64;

void check_layout(const Dims& shape, Layout& layout) {
  if (layout.transforms.size() > kMaxTransforms) {
    refuse("layout: {} transforms are past the limit of {}", layout.transforms.size(),
           kMaxTransforms);
  }
  int rank = static_cast<int>(shape.size());
  for (Transform& transform : layout.transforms) {
    if (auto* split = std::get_if<Split>(&transform)) {
      split->axis = checked_axis("layout: split", split->axis, rank++);
      if (split->factor < 1) refuse("layout: split: the factor {} is below 1", split->factor);
    } else if (auto* merge = std::get_if<Merge>(&transform)) {
      merge->axis = checked_axis("layout: merge", merge->axis, rank--);
      if (merge->axis == rank) refuse("layout: merge: no axis follows axis {}", merge->axis);
    } else {
      Dims& order = std::get<Reorder>(transform).order;
      order = checked_permutation("layout: reorder", order, rank);
    }
  }
  if (!layout.contiguity.empty() && layout.contiguity.size() != rank) {
    refuse("layout: {} contiguity flags for {} allocation axes", layout.contiguity.size(), rank);
  }

  const auto split = [](std::int64_t size, std::int64_t factor) {
    if (size != kSymbolic && size % factor != 0) {
      refuse("layout: split: the factor {} does not divide the size {}", factor, size);
    }
    return std::pair(size == kSymbolic ? kSymbolic : size / factor, factor);
  };
  const auto merge = [](std::int64_t outer, std::int64_t inner) {
    check_shape_limits("layout: merge", {outer, inner});
    return outer == kSymbolic || inner == kSymbolic ? kSymbolic : outer * inner;
  };
  allocation_axes(shape, layout, split, merge);
}

}  // namespace

Layout Layout::contiguous(int rank) {
  if (rank < 0) refuse("layout: the rank {} is negative", rank);
  return {.contiguity = std::vector(rank, Contiguity::Dense)};
}

Value Fusion::input(DType dtype, Dims shape, Layout layout) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < kSymbolic) {
      refuse("input: axis {} has size {}; a symbolic size is -1", axis, shape[axis]);
    }
  }
  check_shape_limits("input", shape);
  check_layout(shape, layout);
  const Value value = append({.op = Op::Input, .dtype = dtype, .shape = std::move(shape)});
  inputs_.push_back({value, std::move(layout)});
  return value;
}

Value Fusion::host_input(DType dtype) {
  const Value value = input(dtype, {});
  inputs_.back().on_host = roles_.back().on_host = true;
  return value;
}

Value Fusion::scalar_input(DType dtype) {
  if (is_complex(dtype)) refuse("scalar_input: a complex value is a tensor; use host_input");
  const Value value = input(dtype, {});
  nodes_.back().is_scalar = true;
  return value;
}

Value Fusion::constant(Scalar value, DType dtype) {
  if (is_complex(dtype)) refuse("constant: a complex value is a tensor; make it with complex");
  return append(
      {.op = Op::Constant, .dtype = dtype, .is_scalar = true, .constant = held_as(value, dtype)});
}

Value Fusion::apply(Op op, std::vector<Value> operands, Dims attributes,
                    std::optional<DType> dtype) {
  const std::string_view name = info(op).name;
  if (op_count_ == kMaxOps) refuse("{}: the fusion is past the limit of {} ops", name, kMaxOps);
  if (op == Op::Cast && !dtype) refuse("cast: needs a dtype");
  if (op != Op::Cast && dtype) refuse("{}: only a cast takes a dtype", name);

  Node node{.op = op,
            .dtype = dtype.value_or(DType::F32),
            .operands = std::move(operands),
            .attributes = std::move(attributes)};
  infer(*this, node);
  const Value value = append(std::move(node));
  ++op_count_;
  return value;
}

void Fusion::output(Value value, std::optional<Dims> axis_order) {
  const Node& node = (*this)[value];
  if (node.is_scalar) refuse("output: a scalar can't be returned; make it a tensor with full");
  if (axis_order) {
    if (node.op == Op::Input || roles_[value.id].update_value) {
      refuse("output: {} is returned as it lies, so it can't take an axis order; return a copy",
             node.op == Op::Input ? "an input" : "the value of an update");
    }
    axis_order = checked_permutation("output", *axis_order, node.rank());
    roles_[value.id].ordered_output = true;
  }
  outputs_.push_back({value, std::move(axis_order)});
}

void Fusion::update(Value target, Value value) {
  const Node& into = (*this)[target];
  const Node& from = (*this)[value];
  if (into.op != Op::Input || into.is_scalar) refuse("update: the target must be a tensor input");

  const auto input = std::ranges::lower_bound(inputs_, target, {}, &Input::value) - inputs_.begin();
  if (roles_[target.id].on_host) refuse("update: input {} stays on the host", input);
  if (roles_[target.id].updated) refuse("update: input {} is updated twice", input);
  if (from.is_scalar) refuse("update: the value for input {} is a scalar, not a tensor", input);
  if (roles_[value.id].ordered_output) {
    refuse("update: the value for input {} is an output with an axis order; use a copy", input);
  }
  if (from.dtype != into.dtype) {
    refuse("update: input {} is {}, but its value is {}", input, name_of(into.dtype),
           name_of(from.dtype));
  }
  if (from.rank() != into.rank()) {
    refuse("update: input {} has rank {}, but its value has rank {}", input, into.rank(),
           from.rank());
  }
  for (int axis = 0; axis < into.rank(); ++axis) {
    const std::int64_t has = into.shape[axis], gets = from.shape[axis];
    if (has != gets && has != kSymbolic && gets != kSymbolic) {
      refuse("update: on axis {}, input {} has size {}, but its value has size {}", axis, input,
             has, gets);
    }
  }
  updates_.push_back({target, value});
  roles_[target.id].updated = roles_[value.id].update_value = true;
}

const Node& Fusion::operator[](Value value) const {
  if (value.id < 0 || value.id >= std::ssize(nodes_)) {
    refuse("value {} does not belong to this fusion", value.id);
  }
  return nodes_[value.id];
}

Value Fusion::append(Node node) {
  nodes_.push_back(std::move(node));
  roles_.emplace_back();
  return {static_cast<std::int32_t>(nodes_.size() - 1)};
}

}  // namespace fissure
