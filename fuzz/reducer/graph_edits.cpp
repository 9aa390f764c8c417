// Edits that take ops out of the graph, or make them plainer.
#include <algorithm>
#include <bit>
#include <limits>
#include <ranges>

#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"
#include "compiler/graph/op_table.h"
#include "corpus/data.h"
#include "fuzz/reducer/axes.h"

namespace fissure::fuzz {
namespace {

using corpus::TensorArgument;

// The middle first, then the quarters, and so on, so that a long graph is bisected.
std::vector<Value> coarse_to_fine(const std::vector<Value>& values) {
  std::vector<Value> order;
  for (std::size_t step = std::bit_floor(values.size()); step > 0; step /= 2) {
    for (std::size_t i = step; i <= values.size(); i += 2 * step) order.push_back(values[i - 1]);
  }
  return order;
}

// The first tensor input that a value is made from, by way of first operands.
std::optional<Value> source_of(const Draft& draft, Value value) {
  while (draft[value].op != Op::Input) {
    const std::vector<Value>& operands = draft[value].operands;
    const auto tensor =
        std::find_if(operands.begin() + (draft[value].op == Op::Where ? 1 : 0), operands.end(),
                     [&](Value operand) { return !draft[operand].is_scalar; });
    if (tensor == operands.end()) return std::nullopt;
    value = *tensor;
  }
  return value;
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

void turn_into_input(const Subject& subject, Draft& draft, Value value, bool keeps_strides) {
  const Node node = draft[value];
  const std::optional<Value> source = source_of(draft, value);
  DraftNode input{{.dtype = node.dtype, .shape = node.shape}};
  for (std::size_t call = 0; call < draft.calls.size(); ++call) {
    const std::vector<Concrete> shapes = shapes_up_to(subject, call, value);
    const Dims& sizes = shapes[value.id].sizes;
    std::vector<corpus::Storage>& storages = draft.calls[call].storages;
    const auto* base =
        source ? std::get_if<TensorArgument>(&draft[*source].arguments[call]) : nullptr;
    if (keeps_strides && base != nullptr) {
      input.arguments.emplace_back(seen_through(node, *base, shapes, sizes));
      continue;
    }
    corpus::Data data =
        base != nullptr ? storages[base->storage].data : corpus::Data{.low = -4, .high = 4};
    data.seed += data.values.empty() ? storages.size() : 0;
    input.arguments.emplace_back(
        TensorArgument{static_cast<int>(storages.size()), sizes, corpus::row_major_strides(sizes)});
    storages.push_back({node.dtype, 0, converted(std::move(data), node.dtype)});
  }
  draft[value] = std::move(input);
  for (Output& output : draft.outputs) {
    if (output.value == value) output.axis_order.reset();
  }
  for (const Value reader : subject.ops) {
    const std::optional<int> axis = indexed_axis(subject.draft[reader]);
    for (std::size_t call = 0; axis && reader > value && call < draft.calls.size(); ++call) {
      if (subject.shapes[call].empty()) continue;
      const std::vector<Value>& operands = subject.draft[reader].operands;
      keep_index_below(draft, operands[1], call, subject.shapes[call][operands[0].id].sizes[*axis]);
    }
  }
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

void freeze(const Subject& subject, Draft& draft, Value scalar) {
  if (const std::optional<Scalar> value = fixed_value(subject, scalar)) {
    replace_uses(draft, scalar, draft.add_constant(*value, subject.draft[scalar].dtype));
  }
}

template <typename T>
void erase_range(std::vector<T>& items, std::size_t first, std::size_t count) {
  items.erase(items.begin() + first, items.begin() + std::min(first + count, items.size()));
}

void simplify_attributes(const Node& node, Value value, Edits& edits) {
  if (node.op == Op::Cat && node.operands.size() > 2) {
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      edits.emplace_back([=](Draft& draft) { erase_range(draft[value].operands, i, 1); });
    }
  }
  if (node.op == Op::Linear && node.operands.size() == 3) {
    edits.emplace_back([=](Draft& draft) { draft[value].operands.pop_back(); });
  }
  const bool has_axes = node.op == Op::Slice || node.op == Op::Pad || node.op == Op::Flip ||
                        info(node.op).family == Family::Reduction;
  const std::size_t width = node.op == Op::Slice ? 2 : 1;
  for (std::size_t i = 0; has_axes && i * width < node.attributes.size(); ++i) {
    if (node.attributes.size() > width)
      edits.emplace_back([=](Draft& draft) { drop_axis_entry(draft[value], i); });
    if (node.op == Op::Slice && node.attributes[2 * i + 1] > 1) {
      edits.emplace_back([=](Draft& draft) { draft[value].attributes[2 * i + 1] = 1; });
    }
  }
}

std::optional<Op> plainer_op(const Node& node) {
  const OpInfo& row = info(node.op);
  if (row.family == Family::Pointwise && !row.gives_bool && node.op != Op::Cast && row.arity < 3) {
    return row.arity == 1 ? Op::Neg : Op::Add;
  }
  if (node.op == Op::Cut) return Op::Copy;
  if (row.family == Family::Reduction) return Op::Sum;
  if (row.family == Family::Scan) return Op::Cumsum;
  return std::nullopt;
}

}  // namespace

Edits drop_results(const Subject& subject) {
  const Draft& best = subject.draft;
  Edits edits;
  if (!best.unused.empty()) edits.emplace_back([](Draft& draft) { draft.unused.clear(); });
  if (!best.updates.empty()) edits.emplace_back([](Draft& draft) { draft.updates.clear(); });
  for (std::size_t count = std::bit_ceil(best.outputs.size()); count > 0; count /= 2) {
    for (std::size_t first = 0; first < best.outputs.size(); first += count) {
      edits.emplace_back([=](Draft& draft) { erase_range(draft.outputs, first, count); });
    }
  }
  for (std::size_t i = 0; i < best.updates.size(); ++i) {
    edits.emplace_back([=](Draft& draft) { erase_range(draft.updates, i, 1); });
    edits.emplace_back([=](Draft& draft) {
      draft.outputs.push_back({draft.updates[i].value});
      erase_range(draft.updates, i, 1);
    });
  }
  for (std::size_t i = 0; i < best.unused.size(); ++i) {
    edits.emplace_back([=](Draft& draft) { erase_range(draft.unused, i, 1); });
  }
  for (std::size_t i = 0; i < best.outputs.size(); ++i) {
    if (best.outputs[i].axis_order)
      edits.emplace_back([=](Draft& draft) { draft.outputs[i].axis_order.reset(); });
  }
  return edits;
}

Edits return_earlier_values(const Subject& subject) {
  const Draft& best = subject.draft;
  Edits edits;
  for (const Value value : coarse_to_fine(subject.ops)) {
    if (best[value].is_scalar) continue;
    edits.emplace_back([=](Draft& draft) {
      draft.outputs = {{value}};
      draft.updates.clear();
      draft.unused.clear();
    });
  }
  for (std::size_t i = 0; i < best.outputs.size(); ++i) {
    std::vector<Output> operands;
    for (const Value operand : best[best.outputs[i].value].operands) {
      if (!best[operand].is_scalar) operands.push_back({operand});
    }
    const auto return_instead = [&](const std::vector<Output>& outputs) {
      edits.emplace_back([=](Draft& draft) {
        draft.outputs.insert(draft.outputs.erase(draft.outputs.begin() + i), outputs.begin(),
                             outputs.end());
      });
    };
    for (const Output& operand : operands) return_instead({operand});
    // An op that is returned twice would stay, and its operands would multiply.
    const bool is_last_use =
        std::ranges::count(best.outputs, best.outputs[i].value, &Output::value) == 1;
    if (operands.size() == 2 && is_last_use) return_instead(operands);
  }
  return edits;
}

Edits turn_values_into_inputs(const Subject& subject) {
  Edits edits;
  for (const Value value : coarse_to_fine(subject.ops)) {
    const Node& node = subject.draft[value];
    if (node.is_scalar) {
      edits.emplace_back([&subject, value](Draft& draft) { freeze(subject, draft, value); });
      continue;
    }
    edits.emplace_back(
        [&subject, value](Draft& draft) { turn_into_input(subject, draft, value, false); });
    const Node& first = subject.draft[node.operands[0]];
    if (first.op == Op::Input && info(node.op).family == Family::View) {
      edits.emplace_back(
          [&subject, value](Draft& draft) { turn_into_input(subject, draft, value, true); });
    }
  }
  return edits;
}

// An op may be there only to make a NaN, an infinity or a zero out of ordinary data.
Edits turn_values_into_special_inputs(const Subject& subject) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  static const std::vector<Scalar> kLists[] = {{kNan},      {kNan, 1.0},  {1.0, kNan},
                                               {kInfinity}, {-kInfinity}, {0.0}};
  Edits edits;
  for (const Value value : std::views::reverse(subject.ops)) {
    const Node& node = subject.draft[value];
    const auto reads_it = [&](Value reader) {
      return std::ranges::count(subject.draft[reader].operands, value) > 0;
    };
    if (node.is_scalar || !is_floating(node.dtype) || info(node.op).family == Family::View ||
        std::ranges::none_of(subject.ops, reads_it)) {
      continue;
    }
    for (const std::vector<Scalar>& values : kLists) {
      edits.emplace_back([&subject, value, &values](Draft& draft) {
        turn_into_input(subject, draft, value, false);
        for (DraftCall& call : draft.calls) {
          call.storages.back().data = {.kind = corpus::Data::Kind::Values, .values = values};
        }
      });
    }
  }
  return edits;
}

Edits bypass_ops(const Subject& subject) {
  constexpr int kFurthest = 4;  // Along first operands, which also undoes pairs such as two casts.
  const Draft& best = subject.draft;
  Edits edits;
  for (const Value value : std::views::reverse(subject.ops)) {
    for (Value other : best[value].operands) {
      for (int depth = 0; depth < kFurthest && best[other].is_scalar == best[value].is_scalar;
           ++depth) {
        edits.emplace_back([=](Draft& draft) { replace_uses(draft, value, other); });
        if (best[other].operands.empty()) break;
        other = best[other].operands[0];
      }
    }
  }
  return edits;
}

Edits simplify_operands(const Subject& subject) {
  const Draft& best = subject.draft;
  Edits edits;
  for (const Value input : subject.inputs) {
    if (best[input].is_scalar) {
      edits.emplace_back([&subject, input](Draft& draft) { freeze(subject, draft, input); });
      continue;
    }
    if (best.is_updated(input)) continue;
    const auto twin = std::ranges::find_if(subject.inputs, [&](Value other) {
      return other != input && !best[other].is_scalar && best[other].dtype == best[input].dtype &&
             best[other].shape == best[input].shape;
    });
    if (twin != subject.inputs.end()) {
      edits.emplace_back(
          [input, other = *twin](Draft& draft) { replace_uses(draft, input, other); });
    }
  }
  for (const Value value : subject.ops) {
    const Node& node = best[value];
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Node& operand = best[node.operands[i]];
      const bool is_data = info(node.op).family == Family::Pointwise ||
                           (node.op == Op::Pad && i == 1) || (node.op == Op::Full && i == 0) ||
                           (node.op == Op::Scatter && i == 2);
      const auto set_to = [&](std::int64_t number) {
        edits.emplace_back([=, dtype = operand.dtype](Draft& draft) {
          const Value constant = draft.add_constant(number, dtype);
          draft[value].operands[i] = constant;
        });
      };
      const auto* whole = std::get_if<std::int64_t>(&operand.constant);
      if (is_data) {
        set_to(1);
      } else if (operand.op == Op::Constant && whole != nullptr && *whole != 0 &&
                 (node.op == Op::Pad || node.op == Op::Slice || node.op == Op::Var)) {
        set_to(0);
        if (*whole / 2 != 0) set_to(*whole > 0 ? 1 : -1);
      }
    }
    simplify_attributes(node, value, edits);
  }
  return edits;
}

Edits simplify_ops(const Subject& subject) {
  Edits edits;
  for (const Value value : subject.ops) {
    const std::optional<Op> plainer = plainer_op(subject.draft[value]);
    if (!plainer || plainer == subject.draft[value].op) continue;
    edits.emplace_back([=](Draft& draft) {
      draft[value].op = *plainer;
      draft[value].operands.resize(info(*plainer).arity);
    });
  }
  return edits;
}

}  // namespace fissure::fuzz
