#include "fuzz/generator/layouts.h"

#include <algorithm>
#include <numeric>

#include "case_format/data.h"
#include "compiler/graph/allocation_axes.h"
#include "fuzz/generator/sizes.h"

namespace fissure::fuzz {
namespace {

using corpus::TensorArgument;

struct Axis {
  std::int64_t size = 0;
  std::int64_t stride = 0;
};

// Clears `holds` if a split doesn't divide or a merge has a gap.
std::vector<Axis> allocated(const Layout& layout, const TensorArgument& tensor, bool& holds) {
  std::vector<Axis> axes;
  axes.reserve(tensor.sizes.size());
  for (std::size_t i = 0; i < tensor.sizes.size(); ++i) {
    axes.push_back({tensor.sizes[i], tensor.strides[i]});
  }
  const auto split = [&](Axis axis, std::int64_t factor) {
    if (axis.size % factor != 0) holds = false;
    if (!holds) return std::pair(axis, Axis{1, 0});
    return std::pair(Axis{axis.size / factor, axis.size > factor ? axis.stride * factor : 0},
                     Axis{factor, axis.stride});
  };
  const auto merge = [&](Axis outer, Axis inner) {
    if (inner.size == 1) return outer;
    holds = holds && (outer.size == 1 || outer.stride == inner.stride * inner.size);
    return holds ? Axis{outer.size * inner.size, inner.stride} : inner;
  };
  return allocation_axes(std::move(axes), layout, split, merge);
}

bool all_keep(const Layout& layout, std::span<const TensorArgument> tensors) {
  return std::ranges::all_of(tensors, [&](const TensorArgument& tensor) {
    bool holds = true;
    allocated(layout, tensor, holds);
    return holds && keeps_promise(layout, tensor);
  });
}

// Appends a split, a merge or a reorder, if the tensors allow the one that is drawn.
void draw_transform(Choices& choices, std::span<const TensorArgument> tensors, Layout& layout,
                    int& rank) {
  const int kind = choices.weighted({5, rank > 1 ? 3 : 0, rank > 1 ? 1 : 0});
  if (kind == 0) {
    const auto axis = static_cast<int>(choices.below(rank));
    std::int64_t common = 0;
    for (const TensorArgument& tensor : tensors) {
      bool holds = true;
      common = std::gcd(common, allocated(layout, tensor, holds)[axis].size);
    }
    layout.transforms.emplace_back(Split{axis, draw_divisor(choices, common)});
  } else if (kind == 1) {
    layout.transforms.emplace_back(Merge{static_cast<int>(choices.below(rank - 1))});
  } else {
    layout.transforms.emplace_back(Reorder{choices.permutation(rank)});
  }
  if (!all_keep(layout, tensors)) {
    layout.transforms.pop_back();
  } else if (kind != 2) {
    rank += kind == 0 ? 1 : -1;
  }
}

}  // namespace

bool keeps_promise(const Layout& layout, const TensorArgument& tensor) {
  if (corpus::element_count(tensor.sizes) == 0) return true;
  bool holds = true;
  const std::vector<Axis> axes = allocated(layout, tensor, holds);
  std::int64_t dense = 1;
  for (std::size_t i = layout.contiguity.size(); holds && i-- > 0;) {
    if (axes[i].size == 1) continue;
    if (layout.contiguity[i] == Contiguity::Broadcast) {
      holds = axes[i].stride == 0;
    } else {
      holds = layout.contiguity[i] == Contiguity::Free || axes[i].stride == dense;
      dense = axes[i].stride * axes[i].size;
    }
  }
  return holds;
}

Layout draw_layout(Choices& choices, std::span<const TensorArgument> tensors, const Dims& order,
                   bool split_and_merge) {
  Layout layout;
  auto rank = static_cast<int>(order.size());
  if (rank == 0 || !choices.percent(split_and_merge ? 85 : 60)) return layout;
  if (!std::ranges::is_sorted(order) && choices.percent(85)) {
    layout.transforms.emplace_back(Reorder{order});
  }
  for (auto count = split_and_merge ? choices.below(4) : 0; count > 0; --count) {
    draw_transform(choices, tensors, layout, rank);
  }

  // A flag depends only on those inside it. An axis that is 1 in all calls keeps any flag.
  const bool withholds = choices.percent(25);
  layout.contiguity.assign(rank, Contiguity::Free);
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (withholds && choices.percent(40)) continue;
    const auto keeps = [&](Contiguity flag) {
      layout.contiguity[axis] = flag;
      return all_keep(layout, tensors);
    };
    const bool dense = keeps(Contiguity::Dense);
    if (keeps(Contiguity::Broadcast) && (!dense || choices.percent(30))) continue;
    layout.contiguity[axis] = dense ? Contiguity::Dense : Contiguity::Free;
  }
  return layout;
}

}  // namespace fissure::fuzz
