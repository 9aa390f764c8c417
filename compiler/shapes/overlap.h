// Whether tensors share memory, exactly: interleaved views that share no byte do not overlap.
// Strides contrived to take more than a moment to decide get NotSupported, never a guess.
#pragma once

#include <fissure/context.h>

namespace fissure {

enum class Overlap : std::uint8_t {
  None,
  Identical,  // The same element at every index: one address, dtype and shape, and the same strides
              // on the axes longer than 1.
  Partial,
};

/// From the first byte to past the last, or 0 if there are no elements.
std::int64_t span_bytes(const TensorRef& tensor);

/// Whether their address ranges do, as those of tensors that overlap or interleave.
bool ranges_meet(const TensorRef& a, const TensorRef& b);

/// Takes a few nanoseconds where the address ranges are disjoint.
Overlap overlap_of(const TensorRef& a, const TensorRef& b);

/// Whether two indices name one element. Takes a few nanoseconds where the strides nest.
bool overlaps_itself(const TensorRef& tensor);

}  // namespace fissure
