// Removes an axis of size 1 from every tensor that has it.
#include <algorithm>
#include <memory>

#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "fuzz/reducer/axes.h"

namespace fissure::fuzz {
namespace {

// For each axis of one tensor, whether it goes.
using Dropped = std::vector<bool>;

template <typename T>
void drop_entries(std::vector<T>& items, const Dropped& dropped, std::size_t first = 0) {
  for (std::size_t axis = dropped.size(); axis-- > 0;) {
    if (dropped[axis] && first + axis < items.size()) items.erase(items.begin() + first + axis);
  }
}

std::int64_t renumbered(std::int64_t axis, const Dropped& dropped) {
  return std::count(dropped.begin(), dropped.begin() + axis, false);
}

void drop_from_order(Dims& order, const Dropped& dropped) {
  std::erase_if(order, [&](std::int64_t axis) { return dropped[axis]; });
  for (std::int64_t& axis : order) axis = renumbered(axis, dropped);
}

void drop_from_layout(Layout& layout, Dropped dropped) {
  for (Transform& transform : layout.transforms) {
    if (auto* split = std::get_if<Split>(&transform)) {
      if (dropped[split->axis]) refuse("the axis is split");
      dropped.insert(dropped.begin() + split->axis, false);
      split->axis = static_cast<int>(renumbered(split->axis, dropped));
    } else if (auto* merge = std::get_if<Merge>(&transform)) {
      if (dropped[merge->axis] || dropped[merge->axis + 1]) refuse("the axis is merged");
      dropped.erase(dropped.begin() + merge->axis);
      merge->axis = static_cast<int>(renumbered(merge->axis, dropped));
    } else {
      Dims& order = std::get<Reorder>(transform).order;
      Dropped reordered;
      for (const std::int64_t axis : order) reordered.push_back(dropped[axis]);
      drop_from_order(order, std::exchange(dropped, reordered));
    }
  }
  drop_entries(layout.contiguity, dropped);
}

void drop_from_input(DraftNode& node, const Dropped& dropped) {
  drop_entries(node.shape, dropped);
  drop_from_layout(node.layout, dropped);
  for_each_tensor(node, [&](std::size_t, corpus::TensorArgument& tensor) {
    drop_entries(tensor.sizes, dropped);
    drop_entries(tensor.strides, dropped);
  });
}

// Gives false if the op has nothing left to do.
bool drop_from_op(Node& node, const Dropped& of_operand, const Dropped& of_result) {
  if (first_size_operand(node.op) && node.op != Op::Iota) {
    drop_entries(node.operands, of_result, *first_size_operand(node.op));
    return true;
  }
  if (node.op == Op::Permute) {
    drop_from_order(node.attributes, of_operand);
    return true;
  }
  const Family family = info(node.op).family;
  const bool names_a_set =
      family == Family::View || family == Family::Reduction || node.op == Op::Pad;
  const std::size_t width = node.op == Op::Slice || family == Family::Library ? 2 : 1;
  const Dropped& dropped = node.op == Op::Broadcast ? of_result : of_operand;
  for (std::size_t i = node.attributes.size() / width; i-- > 0;) {
    std::int64_t& axis = node.attributes[i * width];
    if (!dropped[axis]) {
      axis = renumbered(axis, dropped);
    } else if (names_a_set) {
      drop_axis_entry(node, i);
    } else {
      refuse("the op works along the axis");
    }
  }
  return !names_a_set || !node.attributes.empty();
}

void drop_class(const Subject& subject, const AxisClasses& classes, int doomed, Draft& draft) {
  const auto dropped_of = [&](Value value) {
    Dropped dropped(subject.draft[value].rank());
    for (std::size_t axis = 0; axis < dropped.size(); ++axis)
      dropped[axis] = classes.of(value, axis) == doomed;
    return dropped;
  };
  for (const Value input : subject.inputs) drop_from_input(draft[input], dropped_of(input));
  for (Output& output : draft.outputs) {
    if (output.axis_order) drop_from_order(*output.axis_order, dropped_of(output.value));
  }
  for (const Value value : subject.ops) {
    if (!drop_from_op(draft[value], dropped_of(subject.draft[value].operands[0]),
                      dropped_of(value))) {
      replace_uses(draft, value, draft[value].operands[0]);
    }
  }
}

}  // namespace

Edits drop_unit_axes(const Subject& subject) {
  const Draft& best = subject.draft;
  const auto valid =
      std::ranges::find_if(subject.shapes, [](const auto& shapes) { return !shapes.empty(); });
  if (valid == subject.shapes.end()) return {};
  const auto classes = std::make_shared<AxisClasses>(best);
  for (const Value value : subject.ops) {
    for (const AxisLink& link : axis_links(best[value], *valid)) {
      classes->join(best[value].operands[link.operand], link.from, value, link.to);
    }
  }
  for (const Update& update : best.updates) {
    for (int axis = 0; axis < best[update.target].rank(); ++axis)
      classes->join(update.target, axis, update.value, axis);
  }
  std::map<int, bool> is_unit;
  for (const std::vector<Concrete>& shapes : subject.shapes) {
    for (int id = 0; id < std::ssize(shapes); ++id) {
      for (int axis = 0; axis < std::ssize(shapes[id].sizes); ++axis) {
        is_unit.try_emplace(classes->of({id}, axis), true).first->second &=
            shapes[id].sizes[axis] == 1;
      }
    }
  }
  Edits edits;
  for (const auto& entry : is_unit) {
    if (!entry.second) continue;
    edits.emplace_back([&subject, classes, doomed = entry.first](Draft& draft) {
      drop_class(subject, *classes, doomed, draft);
    });
  }
  return edits;
}

}  // namespace fissure::fuzz
