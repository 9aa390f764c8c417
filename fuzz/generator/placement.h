// How a tensor lies in memory, apart from its sizes, so that a call can change either alone.
#pragma once

#include "fuzz/generator/swarm.h"

namespace fissure::fuzz {

struct Placement {
  struct Axis {
    std::int64_t step = 1;  // The stride is `step` times the dense one, plus `gap`.
    std::int64_t gap = 0;
    bool expanded = false;  // Stride 0.
    bool windowed = false;  // The stride of the axis inside it, so that the two overlap.
  };
  Dims order;  // Outermost first.
  std::vector<Axis> axes;
  std::int64_t offset = 0;
  std::optional<std::int64_t> unit_stride;  // For axes of size 1, whose stride must not matter.
  /// The two innermost axes reach into each other's gaps, as with the sizes [2, 3] and the strides
  /// [3, 2], and still share no element.
  bool woven = false;
};

/// A tensor that is `written` does not overlap itself.
Placement draw_placement(Choices& choices, const Swarm& swarm, int rank, bool written);

/// Mostly off a vector's boundary.
std::int64_t draw_offset(Choices& choices);

corpus::TensorArgument place(const Placement& placement, const Dims& sizes);

}  // namespace fissure::fuzz
