#include "fuzz/reducer/stand_ins.h"

#include <algorithm>
#include <ranges>

#include "case_format/data.h"
#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"
#include "fuzz/reducer/axes.h"

namespace fissure::fuzz {
namespace {

using corpus::TensorArgument;

// For each value, the first tensor input that it is made from, by way of first operands.
std::vector<std::optional<Value>> sources_of(const Subject& subject) {
  const Draft& draft = subject.draft;
  std::vector<std::optional<Value>> sources(draft.nodes.size());
  for (const Value input : subject.inputs) sources[input.id] = input;
  for (const Value value : subject.ops) {
    const std::vector<Value>& operands = draft[value].operands;
    const auto tensor =
        std::find_if(operands.begin() + (draft[value].op == Op::Where ? 1 : 0), operands.end(),
                     [&](Value operand) { return !draft[operand].is_scalar; });
    if (tensor != operands.end()) sources[value.id] = sources[tensor->id];
  }
  return sources;
}

// A view of an input, as an argument of its own. Where strides can't express the view, these come
// near it.
TensorArgument seen_through(const Node& node, const TensorArgument& base,
                            std::span<const Concrete> shapes, const Dims& sizes) {
  TensorArgument view{base.storage, sizes, Dims(sizes.size()), base.offset};
  if (node.op == Op::Reshape) {
    for (const AxisGroup& group : reshape_groups(base.sizes, sizes)) {
      std::int64_t stride = group.from.empty() ? 1 : base.strides[group.from.back()];
      for (const std::int64_t axis : std::views::reverse(group.to)) {
        view.strides[axis] = std::exchange(stride, stride * sizes[axis]);
      }
    }
    return view;
  }
  for (const AxisLink& link : axis_links(node, shapes)) {
    if (link.operand == 0 && base.sizes[link.from] > 1)
      view.strides[link.to] = base.strides[link.from];
  }
  for (std::size_t i = 0; node.op == Op::Slice && i < node.attributes.size(); i += 2) {
    const std::int64_t axis = node.attributes[i];
    view.offset +=
        base.strides[axis] * slice_position(shapes[node.operands[i + 1].id], base.sizes[axis]);
    view.strides[axis] *= sizes[axis] > 1 ? node.attributes[i + 1] : 1;
  }
  return view;
}

// A call that is invalid as a whole may still be valid this far.
std::vector<Concrete> shapes_up_to(const Subject& subject, std::size_t call, Value last) {
  std::vector<Concrete> shapes = subject.shapes[call];
  for (auto id = static_cast<int>(shapes.size()); id <= last.id; ++id) {
    const DraftNode& node = subject.draft.nodes[id];
    if (node.op != Op::Input) {
      shapes.push_back(evaluate(node, shapes));
    } else if (const auto* tensor = std::get_if<TensorArgument>(&node.arguments[call])) {
      if (node.is_scalar || tensor->sizes.size() != node.shape.size()) refuse("the rank is wrong");
      shapes.push_back({node.dtype, false, tensor->sizes});
    } else {
      const Scalar value = held_as(std::get<Scalar>(node.arguments[call]), node.dtype);
      shapes.push_back({node.dtype, true, {}, value});
    }
  }
  return shapes;
}

// What a scalar is in every call, if that is one value.
std::optional<Scalar> fixed_value(const Subject& subject, Value scalar) {
  std::optional<Scalar> value;
  for (const std::vector<Concrete>& shapes : subject.shapes) {
    if (shapes.empty()) continue;
    const Concrete& found = shapes[scalar.id];
    if (value && to_bits(*value, found.dtype) != to_bits(found.value, found.dtype))
      return std::nullopt;
    value = found.value;
  }
  return value;
}

// Its arguments are still to be added.
DraftNode input_like(const Node& node) { return {{.dtype = node.dtype, .shape = node.shape}}; }

// An input is returned as it lies, and one that serves as an index must be in range.
void mend_uses_of_inputs(const Subject& subject, Draft& draft, Value first_new) {
  for (Output& output : draft.outputs) {
    if (draft[output.value].op == Op::Input) output.axis_order.reset();
  }
  for (const Value reader : subject.ops) {
    const std::optional<int> axis = indexed_axis(draft[reader]);
    for (std::size_t call = 0; axis && reader > first_new && call < draft.calls.size(); ++call) {
      if (subject.shapes[call].empty()) continue;
      const std::vector<Value>& operands = subject.draft[reader].operands;
      keep_index_below(draft, operands[1], call, subject.shapes[call][operands[0].id].sizes[*axis]);
    }
  }
}

}  // namespace

void turn_into_inputs(const Subject& subject, Draft& draft, const std::vector<Value>& tensors) {
  if (tensors.empty()) return;
  const auto [first, last] = std::ranges::minmax(tensors);
  const std::vector<std::optional<Value>> sources = sources_of(subject);
  for (const Value value : tensors) draft[value] = input_like(subject.draft[value]);
  for (std::size_t call = 0; call < draft.calls.size(); ++call) {
    const std::vector<Concrete> shapes = shapes_up_to(subject, call, last);
    std::vector<corpus::Storage>& storages = draft.calls[call].storages;
    for (const Value value : tensors) {
      const std::optional<Value> source = sources[value.id];
      const auto* base =
          source ? std::get_if<TensorArgument>(&draft[*source].arguments[call]) : nullptr;
      corpus::Data data =
          base != nullptr ? storages[base->storage].data : corpus::Data{.low = -4, .high = 4};
      data.seed += data.values.empty() ? storages.size() : 0;
      DraftNode& input = draft[value];
      const Dims& sizes = shapes[value.id].sizes;
      input.arguments.emplace_back(TensorArgument{static_cast<int>(storages.size()), sizes,
                                                  corpus::row_major_strides(sizes)});
      storages.push_back({input.dtype, 0, converted(std::move(data), input.dtype)});
    }
  }
  mend_uses_of_inputs(subject, draft, first);
}

void turn_into_strided_input(const Subject& subject, Draft& draft, Value view) {
  const Node& node = subject.draft[view];
  draft[view] = input_like(node);
  for (std::size_t call = 0; call < draft.calls.size(); ++call) {
    const std::vector<Concrete> shapes = shapes_up_to(subject, call, view);
    const auto* base = std::get_if<TensorArgument>(&draft[node.operands[0]].arguments[call]);
    if (base == nullptr) refuse("the argument is no tensor");
    draft[view].arguments.emplace_back(seen_through(node, *base, shapes, shapes[view.id].sizes));
  }
  mend_uses_of_inputs(subject, draft, view);
}

void freeze(const Subject& subject, Draft& draft, const std::vector<Value>& scalars) {
  Replacements constants;
  for (const Value scalar : scalars) {
    if (const std::optional<Scalar> value = fixed_value(subject, scalar))
      constants[scalar] = draft.add_constant(*value, subject.draft[scalar].dtype);
  }
  replace_uses(draft, constants);
}

}  // namespace fissure::fuzz
