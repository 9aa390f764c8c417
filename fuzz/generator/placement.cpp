#include "fuzz/generator/placement.h"

#include <numeric>

namespace fissure::fuzz {

Placement draw_placement(Choices& choices, const Swarm& swarm, int rank, bool written) {
  Placement placement{.order = Dims(rank), .axes = std::vector<Placement::Axis>(rank)};
  std::iota(placement.order.begin(), placement.order.end(), 0);
  const auto any_axis = [&]() -> Placement::Axis& { return placement.axes[choices.below(rank)]; };
  if (swarm.has(Trait::StridedInputs)) {
    if (choices.percent(25)) placement.offset = draw_offset(choices);
    if (rank == 0) return placement;
    if (choices.percent(50)) placement.order = choices.permutation(rank);
    if (choices.percent(30)) {
      const int gap = choices.one_of({1, 1, 2, 3, 4, 8});
      any_axis().gap = gap;
    }
    if (choices.percent(12)) any_axis().step = 2;
    if (choices.percent(15)) placement.unit_stride = choices.one_of({1, 0, 3, 1000});
  }
  if (rank > 0 && !written && swarm.has(Trait::ExpandedInputs)) {
    for (int count = choices.weighted({9, 9, 2}); count > 0; --count) any_axis().expanded = true;
    if (choices.percent(15)) any_axis().windowed = true;
  }
  placement.woven = rank > 1 && swarm.has(Trait::StridedInputs) &&
                    swarm.has(Trait::ExpandedInputs) && choices.percent(8);
  return placement;
}

std::int64_t draw_offset(Choices& choices) {
  return choices.one_of({1, 1, 2, 3, 4, 5, 6, 8, 16, 33});
}

corpus::TensorArgument place(const Placement& placement, const Dims& sizes) {
  corpus::TensorArgument tensor{
      .sizes = sizes, .strides = Dims(sizes.size()), .offset = placement.offset};
  std::int64_t dense = 1;
  std::int64_t inner = 1;
  auto first = placement.order.rbegin();
  if (placement.woven && sizes[first[1]] > 1 && sizes[first[1]] < sizes[first[0]]) {
    const std::int64_t rows = sizes[first[1]];
    tensor.strides[first[0]] = rows;
    tensor.strides[first[1]] = inner = rows + 1;
    dense = rows * (sizes[first[0]] + rows);
    first += 2;
  }
  for (auto axis = first; axis != placement.order.rend(); ++axis) {
    const Placement::Axis& how = placement.axes[*axis];
    std::int64_t& stride = tensor.strides[*axis];
    if (sizes[*axis] <= 1) {
      stride = how.expanded ? 0 : placement.unit_stride.value_or(dense);
    } else if (!how.expanded) {
      // A gap is at most twice what it follows, which keeps a storage within six times its tensor.
      stride = inner = how.windowed ? inner : dense * how.step + std::min(how.gap, 2 * dense);
      dense = std::max(dense, stride * sizes[*axis]);
    }
  }
  return tensor;
}

}  // namespace fissure::fuzz
