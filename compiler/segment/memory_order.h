// How addresses move with the axes of a domain. This is all that layouts and schedules know of the
// views that made them. It samples hints, so it may steer only choices that are right either way.
#pragma once

#include <fissure/types.h>

#include "compiler/index/index.h"

namespace fissure {

struct Motion {
  Dims steps;        // Per axis: by how many elements the address moves, at least; 0 if never.
  int fastest = -1;  // The axis with the smallest step other than 0.
  double bytes = 0;  // That the access touches.
};

Motion motion_of(Index address, DType dtype, std::span<const Size> axes);

/// The axes from outermost to innermost, as suits most of the bytes. Where nothing decides, they
/// keep their order.
Dims memory_order(std::span<const Motion> motions, std::size_t rank);

/// Whether neighbours along `axis` lie apart for this access, while another axis is faster.
inline bool crosses(const Motion& motion, std::int64_t axis) {
  return motion.fastest != axis && motion.steps[axis] > 1;
}

/// Strides without gaps, for axes that lie in `order`.
Sizes dense_strides(const Sizes& shape, const Dims& order);

}  // namespace fissure
