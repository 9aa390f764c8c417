#include "fuzz/reducer/size_system.h"

#include <algorithm>
#include <map>
#include <queue>

#include "case_format/data.h"
#include "compiler/graph/op_table.h"

namespace fissure::fuzz {
namespace {

std::int64_t whole(const Concrete& extent) { return std::get<std::int64_t>(extent.value); }

// The extent operand that states an axis of the result, if there is one.
std::optional<std::size_t> extent_of(const Node& node, int axis) {
  if (const std::optional<int> first = first_size_operand(node.op)) return *first + axis;
  if (node.op == Op::Topk && axis == node.attributes[0]) return 1;
  return std::nullopt;
}

}  // namespace

// Follows one lowered size through the constraints. A size changes at most once, so this ends.
class SizeSystem::Change {
 public:
  explicit Change(const SizeSystem& system) : system_(system) {}

  bool run(int first, std::int64_t size) {
    set(first, size);
    for (; !queue_.empty(); queue_.pop()) {
      for (const int constraint : system_.constraints_of_[queue_.front()]) {
        if (!mend(system_.constraints_[constraint])) return false;
      }
    }
    return true;
  }

  std::map<int, std::int64_t> changed;

 private:
  [[nodiscard]] std::int64_t get(int of) const {
    const auto found = changed.find(of);
    return found == changed.end() ? system_.sizes_[of] : found->second;
  }

  bool set(int of, std::int64_t size) {
    if (size == get(of)) return true;
    if (size > get(of) || size < 1 || !changed.emplace(of, size).second) return false;
    queue_.push(of);
    return true;
  }

  [[nodiscard]] std::int64_t product(const std::vector<int>& side) const {
    Dims sizes;
    for (const int of : side) sizes.push_back(get(of));
    return corpus::element_count(sizes);
  }

  // Largest first.
  [[nodiscard]] std::vector<int> unchanged(std::vector<int> side) const {
    std::erase_if(side, [&](int of) { return changed.contains(of); });
    std::ranges::sort(side, {}, [&](int of) { return std::pair(-get(of), of); });
    return side;
  }

  bool mend(const Constraint& constraint) {
    if (constraint.relation == Relation::Product) return mend_product(constraint);
    if (constraint.relation == Relation::Sum) return mend_sum(constraint);
    const int part = constraint.left[0];
    const int all = constraint.right[0];
    const std::int64_t most = (get(all) + constraint.constant - 1) / constraint.constant;
    if (changed.contains(part) || !changed.contains(all) || get(part) == 0)
      return get(part) <= most;
    // A half stays a half, and any other part leaves out as much as it did.
    const std::int64_t was = system_.sizes_[all];
    const std::int64_t wanted = was % get(part) == 0 || was - get(part) >= get(all)
                                    ? get(all) / ((was + get(part) - 1) / get(part))
                                    : get(all) - (was - get(part));
    return set(part, std::clamp<std::int64_t>(wanted, 1, std::min(most, get(part))));
  }

  bool mend_product(const Constraint& constraint) {
    const std::int64_t left = product(constraint.left);
    const std::int64_t right = product(constraint.right);
    if (left == right) return true;
    const std::vector<int>& larger = left > right ? constraint.left : constraint.right;
    std::vector<int> free = unchanged(larger);
    if (free.empty() || std::min(left, right) == 0) return false;
    const std::int64_t settled = std::max(left, right) / product(free);
    if (std::min(left, right) % settled != 0) return false;
    std::int64_t rest = std::min(left, right) / settled;
    for (; free.size() > 1; free.pop_back()) {
      const std::int64_t kept = std::gcd(get(free.back()), rest);
      if (!set(free.back(), kept)) return false;
      rest /= kept;
    }
    return set(free[0], rest) && product(constraint.left) == product(constraint.right);
  }

  bool mend_sum(const Constraint& constraint) {
    const auto sum = [&] {
      std::int64_t total = constraint.constant;
      for (const int of : constraint.right) total += get(of);
      return total;
    };
    const int total = constraint.left[0];
    if (!changed.contains(total)) return set(total, sum());
    for (const int of : unchanged(constraint.right)) {
      const std::int64_t share = (sum() - get(total)) / std::ranges::count(constraint.right, of);
      if (share > 0 && get(of) > 1) set(of, std::max<std::int64_t>(get(of) - share, 1));
    }
    return sum() == get(total);
  }

  const SizeSystem& system_;
  std::queue<int> queue_;
};

SizeSystem::SizeSystem(const Subject& subject, std::size_t call)
    : subject_(subject),
      call_(call),
      shapes_(subject.shapes[call]),
      classes_(subject.draft),
      sizes_(classes_.limit()),
      constraints_of_(classes_.limit()) {
  for (const Value value : subject.ops) join_equal_axes(value);
  for (const Update& update : subject.draft.updates) {
    for (int axis = 0; axis < subject.draft[update.target].rank(); ++axis) {
      if (old_sizes(update.target)[axis] != old_sizes(update.value)[axis]) continue;
      classes_.join(update.target, axis, update.value, axis);
    }
  }
  for (int id = 0; id < std::ssize(shapes_); ++id) {
    for (int axis = 0; axis < std::ssize(shapes_[id].sizes); ++axis) {
      sizes_[classes_.of({id}, axis)] = shapes_[id].sizes[axis];
    }
  }
  for (const Value value : subject.ops) add_constraints(value);
  for (int i = 0; i < std::ssize(constraints_); ++i) {
    for (const int of : constraints_[i].left) constraints_of_[of].push_back(i);
    for (const int of : constraints_[i].right) constraints_of_[of].push_back(i);
  }
}

void SizeSystem::join_equal_axes(Value value) {
  const Node& node = subject_.draft[value];
  const auto join = [&](Value a, std::int64_t a_axis, Value b, std::int64_t b_axis) {
    if (old_sizes(a)[a_axis] == old_sizes(b)[b_axis]) classes_.join(a, a_axis, b, b_axis);
  };
  for (const AxisLink& link : axis_links(node, shapes_))
    join(node.operands[link.operand], link.from, value, link.to);
  for (int axis = 0; axis < node.rank(); ++axis) {
    const std::optional<std::size_t> extent = extent_of(node, axis);
    if (!extent) continue;
    const Node& source = subject_.draft[node.operands[*extent]];
    if (source.op == Op::Size) join(source.operands[0], source.attributes[0], value, axis);
  }
  const Value x = node.operands[0];
  if (node.op == Op::Reshape) {
    for (const AxisGroup& group : reshape_groups(old_sizes(x), old_sizes(value))) {
      if (group.from.size() == 1 && group.to.size() == 1)
        join(x, group.from[0], value, group.to[0]);
    }
  } else if (node.op == Op::Matmul || node.op == Op::Linear || node.op == Op::GroupedMatmul) {
    const std::int64_t rank = std::ssize(old_sizes(node.operands[1]));
    join(x, std::ssize(old_sizes(x)) - 1, node.operands[1],
         node.op == Op::Linear ? 1 : std::max<std::int64_t>(rank - 2, 0));
    for (int i = 0; node.op == Op::GroupedMatmul && i < 2; ++i) {
      if (old_sizes(node.operands[i]).size() == 3) join(node.operands[i], 0, node.operands[2], 0);
    }
  } else if (is_scatter(node.op) && !shapes_[node.operands[2].id].is_scalar) {
    for (int axis = 0; axis < node.rank(); ++axis)
      join(node.operands[1], axis, node.operands[2], axis);
  }
}

void SizeSystem::add_constraints(Value value) {
  const Node& node = subject_.draft[value];
  const Value x = node.operands[0];
  const Dims& axes = node.attributes;
  const auto at_most = [&](Value part, Value all, std::int64_t axis, std::int64_t step = 1) {
    const int left = classes_.of(part, axis);
    const int right = classes_.of(all, axis);
    if (left != right)
      constraints_.push_back(
          {Relation::AtMost, {left}, {right}, std::min(step, corpus::kMaxElements)});
  };
  if (node.op == Op::Reshape) {
    for (const AxisGroup& group : reshape_groups(old_sizes(x), old_sizes(value))) {
      Constraint& product = constraints_.emplace_back(Constraint{Relation::Product});
      for (const std::int64_t axis : group.from) product.left.push_back(classes_.of(x, axis));
      for (const std::int64_t axis : group.to) product.right.push_back(classes_.of(value, axis));
    }
  } else if (node.op == Op::Slice) {
    for (std::size_t i = 0; i < axes.size(); i += 2) at_most(value, x, axes[i], axes[i + 1]);
  } else if (node.op == Op::Pad) {
    for (const std::int64_t axis : axes) {
      constraints_.push_back({Relation::Sum,
                              {classes_.of(value, axis)},
                              {classes_.of(x, axis)},
                              old_sizes(value)[axis] - old_sizes(x)[axis]});
    }
  } else if (node.op == Op::Cat) {
    Constraint& sum =
        constraints_.emplace_back(Constraint{Relation::Sum, {classes_.of(value, axes[0])}});
    for (const Value piece : node.operands) sum.right.push_back(classes_.of(piece, axes[0]));
  } else if (node.op == Op::Topk) {
    at_most(value, x, axes[0]);
  } else if (node.op == Op::Gather || is_scatter(node.op)) {
    const bool has_source = is_scatter(node.op) && !shapes_[node.operands[2].id].is_scalar;
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (axis != axes[0]) at_most(node.operands[1], x, axis);
      if (has_source) at_most(node.operands[1], node.operands[2], axis);
    }
  }
}

std::vector<SizeSystem::Place> SizeSystem::places() const {
  std::vector<Place> places;
  std::vector<bool> listed(sizes_.size());
  for (int id = 0; id < std::ssize(shapes_); ++id) {
    for (int axis = 0; axis < std::ssize(shapes_[id].sizes); ++axis) {
      const int of = classes_.of({id}, axis);
      if (sizes_[of] > 1 && !listed[of]) places.push_back({{id}, axis});
      listed[of] = true;
    }
  }
  std::ranges::sort(places, {}, [&](Place place) {
    return std::tuple(-size(place), place.value.id, place.axis);
  });
  return places;
}

bool SizeSystem::lower(Place place, std::int64_t size) {
  Change change(*this);
  const bool follows =
      size < this->size(place) && change.run(classes_.of(place.value, place.axis), size);
  steps_ += change.changed.size();
  if (!follows) return false;
  for (const auto& [of, lowered] : change.changed) sizes_[of] = lowered;
  return true;
}

void SizeSystem::cap(std::int64_t most) {
  // In a long chain of sizes that can't follow, each would be tried through all the others.
  const std::size_t most_steps = steps_ + 16 * sizes_.size();
  // A size that is a sum or a product of others may have to stay a little above the cap.
  for (const Place place : places()) {
    if (steps_ > most_steps) return;
    for (const std::int64_t size : {most, most + 1, 2 * most, 3 * most, 4 * most, 8 * most}) {
      if (lower(place, size)) break;
    }
  }
}

Dims SizeSystem::new_sizes(Value value) const {
  Dims sizes = old_sizes(value);
  for (int axis = 0; axis < std::ssize(sizes); ++axis) sizes[axis] = size({value, axis});
  return sizes;
}

void SizeSystem::write(Draft& draft) const {
  for (const Value input : subject_.inputs) {
    DraftNode& node = draft[input];
    const Dims sizes = new_sizes(input);
    if (sizes == old_sizes(input)) continue;
    resize(std::get<corpus::TensorArgument>(node.arguments[call_]), sizes);
    for (int axis = 0; axis < node.rank(); ++axis) {
      if (node.shape[axis] != kSymbolic) node.shape[axis] = sizes[axis];
    }
  }
  for (const Value value : subject_.ops) {
    write_extents(draft, value);
    const Node& node = subject_.draft[value];
    const std::optional<int> axis = indexed_axis(node);
    if (axis && size({node.operands[0], *axis}) != old_sizes(node.operands[0])[*axis]) {
      keep_index_below(draft, node.operands[1], call_, size({node.operands[0], *axis}));
    }
  }
}

void SizeSystem::write_extents(Draft& draft, Value value) const {
  const Node& node = subject_.draft[value];
  const Dims sizes = new_sizes(value);
  for (int axis = 0; axis < node.rank(); ++axis) {
    const std::optional<std::size_t> extent = extent_of(node, axis);
    if (extent && whole(shapes_[node.operands[*extent].id]) != -1)
      write_extent(draft, value, *extent, sizes[axis]);
  }
  for (std::size_t i = 0; node.op == Op::Slice && i < node.attributes.size(); i += 2) {
    const auto axis = static_cast<int>(node.attributes[i]);
    const std::int64_t was = old_sizes(node.operands[0])[axis];
    const std::int64_t now = size({node.operands[0], axis});
    if (was == now && sizes[axis] == old_sizes(value)[axis]) continue;
    const std::int64_t span = sizes[axis] == 0 ? 0 : (sizes[axis] - 1) * node.attributes[i + 1] + 1;
    const std::int64_t start =
        std::min(slice_position(shapes_[node.operands[i + 1].id], was), now - span);
    write_extent(draft, value, i + 1, start);
    // A stop that still gives the size is kept, since it may be what clamps or wraps.
    const std::int64_t stop = slice_position(shapes_[node.operands[i + 2].id], now);
    if (stop < start + span || stop - start - span >= (span == 0 ? 1 : node.attributes[i + 1])) {
      write_extent(draft, value, i + 2, start + span);
    }
  }
}

// An extent that is computed is left to follow its operands.
void SizeSystem::write_extent(Draft& draft, Value value, std::size_t operand,
                              std::int64_t number) const {
  const Value source = subject_.draft[value].operands[operand];
  if (whole(shapes_[source.id]) == number) return;
  if (draft[source].op == Op::Input) draft[source].arguments[call_] = Scalar(number);
  if (draft[source].op != Op::Constant) return;
  const Value constant = draft.add_constant(number, DType::I64);
  draft[value].operands[operand] = constant;
}

void resize(corpus::TensorArgument& tensor, const Dims& sizes) {
  constexpr std::int64_t kLongestVector = 16;
  std::int64_t old_dense = 1;
  std::int64_t dense = 1;
  for (const int axis : innermost_first(tensor)) {
    std::int64_t& stride = tensor.strides[axis];
    const std::int64_t was = stride;
    if (was == 0) continue;
    if (tensor.sizes[axis] <= 1) {
      stride = dense;
      continue;
    }
    const std::int64_t gap = was - old_dense;
    if (gap < 0) {
      stride = std::clamp<std::int64_t>(dense - 1, 1, was);
    } else {
      stride = dense + (gap > kLongestVector ? (gap - 1) % kLongestVector + 1 : gap);
    }
    old_dense = std::max(old_dense, was * tensor.sizes[axis]);
    dense = std::max(dense, sizes[axis] > 1 ? stride * sizes[axis] : dense);
  }
  tensor.sizes = sizes;
}

}  // namespace fissure::fuzz
