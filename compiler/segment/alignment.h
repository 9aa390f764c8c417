// Finds how a stage's domain could lie over a segment's axes, from the tensors that both touch.
#pragma once

#include "compiler/segment/segments.h"

namespace fissure {

/// An element that a segment reads or computes at each of its points.
struct Touch {
  Indices at;
  bool computed = false;
};

using Touches = std::multimap<int, Touch>;  // By step.

/// The axes of a stage's domain and those of a segment, each from the outermost in memory.
struct MemoryOrders {
  Dims stage;
  Dims segment;
};

/// One-to-one maps from the stage's domain onto all of the segment's axes, or onto those of a row
/// or a column, the most promising first. The caller checks that its members' values are in reach.
std::vector<Indices> alignments(Algebra& algebra, const Graph& graph, const Stage& stage,
                                const Segment& segment, const Touches& touches,
                                const MemoryOrders& orders, bool unrelated_too);

/// The axes whose variables occur in the indices, ascending.
Dims axes_in(std::span<const Index> indices);

/// The axes of a rank that are not among `axes`.
Dims other_axes(const Dims& axes, std::size_t rank);

}  // namespace fissure
