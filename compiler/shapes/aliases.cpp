#include "compiler/shapes/aliases.h"

#include <algorithm>

#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "compiler/shapes/neighbours.h"

namespace fissure {
namespace {

bool on_device(const Fusion& fusion, int input) {
  return !fusion.inputs()[input].on_host && !fusion[fusion.inputs()[input].value].is_scalar;
}

std::map<std::pair<int, int>, Overlap> find_overlaps(Algebra& algebra, const Fusion& fusion,
                                                     std::span<const Argument> arguments,
                                                     std::span<const Described> inputs) {
  const auto answer = [&](Probe probe) {
    const std::int64_t value = read_probe(fusion, arguments, probe);
    ask(equal(symbol(algebra, probe, value), value), Topic::Overlap);
    return value;
  };
  if (fusion.updates().empty()) return {};
  // If as many pairs are neighbours in a later call, and these still are, then no others are.
  answer({Probe::Kind::Neighbours});
  std::vector<std::pair<int, int>> neighbours = find_neighbours(fusion, arguments);
  std::ranges::sort(neighbours);

  std::map<std::pair<int, int>, Overlap> overlaps;
  for (const Update& update : fusion.updates()) {
    const int target = input_number(fusion, update.target);
    if (inputs[target].tensor.empty()) continue;
    if (answer({Probe::Kind::SelfOverlap, target}) != 0) {
      refuse("update: input {} overlaps itself, so it can't be updated", target);
    }
    for (auto pair = std::ranges::lower_bound(neighbours, std::pair{target, 0});
         pair != neighbours.end() && pair->first == target; ++pair) {
      const int other = pair->second;
      const auto overlap = static_cast<Overlap>(answer({Probe::Kind::Overlap, target, other}));
      if (overlap == Overlap::None) continue;
      if (overlaps.contains({other, other})) {
        refuse("update: inputs {} and {} overlap, so they can't both be updated", other, target);
      }
      overlaps[{target, other}] = overlap;
    }
    overlaps[{target, target}] = Overlap::Identical;
  }
  return overlaps;
}

/// A reshape is a view if each run of axes that are contiguous with each other ends where an axis
/// of the new shape does.
std::optional<Strided> reshaped(const Strided& base, const Sizes& shape) {
  Strided view{shape, Sizes(shape.size()), base.offset};
  int next = static_cast<int>(base.shape.size());
  Size run = 1;    // The elements of the run so far,
  Size taken = 1;  // and how many of them the new axes cover.
  Size stride = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (ask(equal(run, taken))) run = taken = 1;
    while (ask(run < taken * shape[axis])) {
      if (base.shape[--next] == 1) continue;
      if (run == 1) stride = base.strides[next];
      if (!ask(equal(base.strides[next], stride * run), Topic::Stride)) return std::nullopt;
      run = run * base.shape[next];
    }
    view.strides[axis] = stride * taken;
    taken = taken * shape[axis];
  }
  return view;
}

/// For each node that an output needs: the view of an input that it is, if any. Strides may be
/// negative here, since a second flip mends that.
std::vector<OutputAlias> follow_views(Algebra& algebra, const Fusion& fusion,
                                      std::span<const Described> inputs,
                                      std::span<const Resolved> resolved) {
  const auto nodes = fusion.nodes();
  const auto is_view = [&](std::size_t id) { return info(nodes[id].op).family == Family::View; };
  std::vector<bool> needed(nodes.size());
  for (const Output& output : fusion.outputs()) {
    if (!output.axis_order) needed[output.value.id] = true;
  }
  for (std::size_t id = nodes.size(); id-- > 0;) {
    if (needed[id] && is_view(id)) needed[nodes[id].operands[0].id] = true;
  }

  std::vector<OutputAlias> views(nodes.size());
  for (int input = 0; input < inputs.size(); ++input) {
    if (!on_device(fusion, input)) continue;
    views[fusion.inputs()[input].value.id] = {input, false, inputs[input].tensor};
  }
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (!needed[id] || !is_view(id)) continue;
    const OutputAlias& base = views[nodes[id].operands[0].id];
    if (base.input < 0) continue;
    const Sizes& shape = resolved[id].shape;
    std::optional<Strided> view;
    if (product_of(shape) == 0) {
      view = Strided{shape, Sizes(shape.size())};
    } else if (nodes[id].op == Op::Reshape) {
      view = reshaped(base.view, shape);
    } else {
      view = compose(base.view, view_map(algebra, nodes[id], resolved[id], base.view.shape), shape);
    }
    if (view) views[id] = {base.input, false, *view};
  }
  return views;
}

}  // namespace

std::vector<std::pair<int, Overlap>> Aliases::overlapping(int target) const {
  std::vector<std::pair<int, Overlap>> inputs;
  for (auto pair = overlaps.lower_bound({target, 0}); pair != overlaps.lower_bound({target + 1, 0});
       ++pair) {
    inputs.emplace_back(pair->first.second, pair->second);
  }
  return inputs;
}

Strided compose(const Strided& base, const Indices& map, const Sizes& shape) {
  const Index address = dot(map, base.strides);
  Strided view{shape, Sizes(shape.size()), base.offset + address.offset};
  for (const auto& [atom, stride] : address.terms()) {
    ensure(atom->kind == Atom::Kind::Variable, "aliases: a view is not strided");
    view.strides[atom->variable] = stride;
  }
  return view;
}

Aliases find_aliases(Algebra& algebra, const Fusion& fusion, std::span<const Argument> arguments,
                     std::span<const Described> inputs, std::span<const Resolved> resolved) {
  Aliases aliases{.overlaps = find_overlaps(algebra, fusion, arguments, inputs)};
  std::vector<bool> touched(inputs.size());
  for (const auto& [pair, overlap] : aliases.overlaps) touched[pair.second] = true;
  std::map<Value, int> target_of;
  for (const Update& update : fusion.updates()) {
    target_of.emplace(update.value, input_number(fusion, update.target));
  }

  const std::vector<OutputAlias> views = follow_views(algebra, fusion, inputs, resolved);
  const auto forward = [](Size stride) { return ask(stride >= 0, Topic::Stride); };
  for (const Output& output : fusion.outputs()) {
    const OutputAlias& view = views[output.value.id];
    OutputAlias alias;
    if (fusion[output.value].op == Op::Input) {
      alias = {input_number(fusion, output.value), true};
    } else if (const auto target = target_of.find(output.value); target != target_of.end()) {
      alias = {target->second, true};
    } else if (!output.axis_order && view.input >= 0 && !touched[view.input] &&
               std::ranges::all_of(view.view.strides, forward)) {
      alias = view;
    }
    aliases.outputs.push_back(std::move(alias));
  }
  return aliases;
}

}  // namespace fissure
