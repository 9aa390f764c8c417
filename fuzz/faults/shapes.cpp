// Faults in slices, pads and cats, and in axes that are broadcast, of size 1 or empty.
#include <algorithm>

#include "compiler/graph/op_table.h"
#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

bool is_resize(Op op) { return op == Op::Slice || op == Op::Pad || op == Op::Cat; }

bool is_padding(const Compilation& compilation, const Step& step) {
  return step.kind == Step::Kind::Select && compilation.node(step.origin).op == Op::Pad;
}

// The ops of the fusion that the segment computes.
std::set<Op> ops_in_segment(const Compilation& compilation) {
  const Graph& graph = *compilation.graph;
  std::set<Op> ops;
  for (const Member& member : compilation.segment->members) {
    std::set<Value> pending = {graph.steps[member.stage->step].origin};
    while (!pending.empty()) {
      const Value value = pending.extract(*pending.rbegin()).value();
      const auto is_read = [&](const Read& read) { return graph.steps[read.step].origin == value; };
      const Node& node = compilation.node(value);
      if (node.is_scalar || std::ranges::any_of(member.stage->reads, is_read)) continue;
      ops.insert(node.op);
      pending.insert(node.operands.begin(), node.operands.end());
    }
  }
  return ops;
}

// The scheduler follows axes through a segment that it tiles, and through one with a permute to
// decide whether to. It is asked about every segment that ends up pointwise.
void reject_resizes_in_tiles(Compilation& compilation, SchedulerChoice& choice) {
  const bool takes = choice.scheduler == "transpose";
  if (!takes &&
      (choice.scheduler != "pointwise" || !compilation.planning->switches.on(Pass::Transpose))) {
    return;
  }
  const std::set<Op> ops = ops_in_segment(compilation);
  if (takes || ops.contains(Op::Permute)) {
    ensure(std::ranges::none_of(ops, is_resize),
           "transpose: an axis comes from neither a split nor a merge");
  }
}

void fold_unit_axis_before_pad(Compilation& compilation, Graph& graph) {
  for (Step& step : graph.steps) {
    if (is_padding(compilation, step) && step.size == 1) step.operands[1] = step.operands[0];
  }
}

void drop_pad_after_long_reduction(Compilation& compilation, Graph& graph) {
  for (Step& step : graph.steps) {
    if (!is_padding(compilation, step)) continue;
    const Step* source = &graph.steps[step.operands[0]];
    while (source->kind == Step::Kind::View) source = &graph.steps[source->operands[0]];
    if (source->kind == Step::Kind::Reduce &&
        ask(product_of(pick_axes(domain_of(graph, *source), source->axes, true)) >
            kernel::kWarpSize)) {
      step.operands[1] = step.operands[0];
    }
  }
}

void slice_stored_size(Compilation& compilation, std::vector<Resolved>& resolved) {
  for (const Value value : values_of(*compilation.fusion, Op::Slice)) {
    const Node& node = compilation.node(value);
    for (std::size_t i = 0; i < node.attributes.size(); i += 2) {
      const std::int64_t axis = node.attributes[i];
      if (is_expanded(compilation, node.operands[0], axis) &&
          is_only_returned(*compilation.fusion, value)) {
        Resolved& slice = resolved[value.id];
        slice.shape[axis] = slice.shape[axis] != 0 && slice.starts[axis].hint() == 0 ? 1 : 0;
      }
    }
  }
}

void leave_bounds_unclamped(Compilation& compilation, std::vector<Resolved>& resolved) {
  // A far larger bound is the usual way to say "to the end", which no compiler gets wrong.
  constexpr std::int64_t kFarthest = 64;
  const auto overshoots = [](Size by) { return ask(by > 0) && ask(by < kFarthest); };
  for (const Value value : values_of(*compilation.fusion, Op::Slice)) {
    const Node& node = compilation.node(value);
    Resolved& slice = resolved[value.id];
    if (product_of(slice.shape) == 0) continue;
    for (std::size_t i = 0; i < node.attributes.size(); i += 2) {
      const std::int64_t axis = node.attributes[i];
      const Size size = compilation.shape(node.operands[0])[axis];
      const Size start = resolved[node.operands[1 + i].id].value;
      const Size stop = resolved[node.operands[2 + i].id].value;
      if (is_only_returned(*compilation.fusion, value) && ask(stop >= 0) &&
          overshoots(stop - size)) {
        slice.shape[axis] = settle(ceil_div(stop - slice.starts[axis], node.attributes[i + 1]));
      } else if (ask(start < 0) && ask(start + size + kFarthest > 0) && ask(start + size < 0)) {
        slice.starts[axis] = start + size;
      }
    }
  }
}

void refuse_to_stretch_resized_axes(Compilation& compilation, std::vector<Resolved>& resolved) {
  for (std::size_t id = 0; id < resolved.size(); ++id) {
    const Node& node = compilation.fusion->nodes()[id];
    if (node.op != Op::Expand && info(node.op).family != Family::Pointwise) continue;
    for (const Value operand : node.operands) {
      if (!is_resize(compilation.node(operand).op)) continue;
      const Sizes& before = compilation.shape(compilation.node(operand).operands[0]);
      for (int axis = 0; axis < node.rank(); ++axis) {
        ensure(before[axis] == 1 || compilation.shape(operand)[axis] != 1 ||
                   resolved[id].shape[axis] == 1,
               "shapes: an axis that is no broadcast is stretched");
      }
    }
  }
}

void reduce_stored_elements(Compilation& compilation, Graph& graph) {
  for (int id = 0; id < std::ssize(graph.steps); ++id) {
    const Step reduce = graph.steps[id];
    if (reduce.kind != Step::Kind::Reduce || reduce.combine > Combine::Prod) continue;
    const Node& node = compilation.node(reduce.origin);
    if (info(node.op).family != Family::Reduction) continue;
    const auto axis = std::ranges::find_if(
        reduce.axes, [&](std::int64_t a) { return is_expanded(compilation, node.operands[0], a); });
    if (axis == reduce.axes.end()) continue;
    const Sizes shape = domain_of(graph, reduce);
    const auto identity = static_cast<std::int64_t>(identity_of(reduce.combine, reduce.dtype));
    id = insert_steps(
        graph, id,
        {{.kind = Step::Kind::Uniform, .dtype = reduce.dtype, .shape = shape, .size = identity},
         {.kind = Step::Kind::Select,
          .dtype = reduce.dtype,
          .shape = shape,
          .operands = {reduce.operands[0], id},
          .map = {variable(compilation.planning->algebra, *axis, shape[*axis])},
          .size = 1}});
    graph.steps[id].operands[0] = id - 1;
  }
}

// An axis that is scheduled as a real one has at least two iterations.
void reduce_unit_axes_twice(Compilation& compilation, Graph& graph) {
  for (int id = 0; id < std::ssize(graph.steps); ++id) {
    const Step reduce = graph.steps[id];
    if (reduce.kind != Step::Kind::Reduce) continue;
    const Node& node = compilation.node(reduce.origin);
    if (info(node.op).family != Family::Reduction) continue;
    Sizes shape = domain_of(graph, reduce);
    const auto axis = std::ranges::find_if(reduce.axes, [&](std::int64_t a) {
      return shape[a] == 1 && compilation.node(node.operands[0]).shape[a] == kSymbolic;
    });
    if (axis == reduce.axes.end()) continue;
    const Indices map = variables(compilation.planning->algebra, shape);
    shape[*axis] = 2;
    id = insert_steps(graph, id,
                      {{.kind = Step::Kind::View,
                        .dtype = graph.steps[reduce.operands[0]].dtype,
                        .shape = shape,
                        .operands = reduce.operands,
                        .map = map}});
    graph.steps[id].operands[0] = id - 1;
  }
}

void demand_one_size_per_broadcast(Compilation& compilation, std::vector<Resolved>& resolved) {
  std::map<std::pair<Value, int>, std::int64_t> sizes;
  for (std::size_t id = 0; id < resolved.size(); ++id) {
    const Node& node = compilation.fusion->nodes()[id];
    if (node.op != Op::Expand && info(node.op).family != Family::Pointwise) continue;
    for (const Value operand : node.operands) {
      for (int axis = 0; axis < compilation.node(operand).rank(); ++axis) {
        const std::int64_t size = resolved[id].shape[axis].hint();
        if (compilation.shape(operand)[axis] != 1 || size == 1) continue;
        ensure(sizes.emplace(std::pair{operand, axis}, size).first->second == size,
               "shapes: the expansions of one axis differ in size");
      }
    }
  }
}

void replace_readers_of_empties_by_zeros(Compilation& compilation, Graph& graph) {
  for (Step& step : graph.steps) {
    const Node& node = compilation.node(step.origin);
    if (step.kind == Step::Kind::Uniform && !node.operands.empty() &&
        product_of(compilation.shape(node.operands[0])) == 0) {
      step.size = 0;
    }
  }
}

}  // namespace

Group resize_faults() {
  return {"resizes",
          {{"transpose-rejects-resize",
            "The transpose scheduler fails as it follows an axis through a slice, pad or cat.",
            reject_resizes_in_tiles},
           {"pad-of-unit-axis",
            "The index of an axis of size 1 is folded to 0 before a pad tests its range.",
            fold_unit_axis_before_pad},
           {"pad-after-long-reduction",
            "A pad of a reduction that is longer than a warp loses its range test.",
            drop_pad_after_long_reduction},
           {"slice-of-expanded-axis",
            "A slice of an expanded axis is clamped to the stored size, 1.", slice_stored_size},
           {"slice-bounds-unclamped", "A slice's bounds are not clamped to the axis.",
            leave_bounds_unclamped},
           {"resized-axis-is-no-broadcast",
            "An axis that a slice or pad has brought to size 1 can't be stretched.",
            refuse_to_stretch_resized_axes}}};
}

Group broadcast_faults() {
  return {"broadcasts",
          {{"reduction-forgets-expansion",
            "A sum or product over an expanded axis takes its one stored element once.",
            reduce_stored_elements},
           {"late-unit-axis-reduced",
            "A reduced axis that has size 1 only at the call is scheduled as a real one.",
            reduce_unit_axes_twice},
           {"one-size-per-broadcast", "All expansions of one axis are required to have one size.",
            demand_one_size_per_broadcast},
           {"empty-operand-gives-zeros",
            "A pad or reduction of an empty tensor is removed with it, and leaves zeros.",
            replace_readers_of_empties_by_zeros}}};
}

}  // namespace fissure::faults
