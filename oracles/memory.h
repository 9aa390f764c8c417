// A call's tensors as the oracles see them: buffers of host memory, and views into those.
#pragma once

#include <fissure/types.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "case_format/data.h"

namespace fissure::oracles {

using Bytes = std::span<const std::byte>;

struct View {
  int buffer = 0;
  DType dtype = DType::F32;
  Dims sizes;
  Dims strides;             // In elements; none is negative.
  std::int64_t offset = 0;  // In elements.
};

/// What a call starts from.
struct Inputs {
  std::vector<Bytes> buffers;
  std::vector<std::variant<View, Scalar>> arguments;
  std::vector<std::unique_ptr<std::byte[]>> owned;  // The buffers, unless someone else has them.
};

/// The call's arguments, without buffers.
Inputs arguments_of(const corpus::Call& call);

/// The call's arguments, and its storages with their data.
Inputs inputs_of(const corpus::Call& call);

/// What a call left behind.
struct CallResult {
  /// The buffers of the inputs, in their order, and then all that the target allocated.
  std::vector<Bytes> buffers;
  std::vector<View> outputs;
  /// What new buffers held at first, as did the `guard_bytes` on both sides of every buffer.
  std::optional<std::byte> poison;
  std::size_t guard_bytes = 0;
};

using corpus::element_count;
using corpus::row_major_strides;

/// Whether every element of the view lies within so many bytes.
bool fits(const View& view, std::size_t bytes);

/// Whether two views, or two indices of one, name the same byte. Exact.
bool share_memory(const View& a, const View& b);
bool repeats_elements(const View& view);

/// Calls `visit(offset)` for each element, in row-major order.
template <typename Visit>
void for_each_offset(const Dims& sizes, const Dims& strides, std::int64_t offset, Visit visit) {
  if (element_count(sizes) == 0) return;
  if (sizes.empty()) return visit(offset);
  const int last = static_cast<int>(sizes.size()) - 1;
  const std::int64_t length = sizes[last];
  const std::int64_t step = strides[last];
  std::int64_t index[kMaxRank] = {};
  for (int axis = 0; axis >= 0;) {
    for (std::int64_t i = 0; i < length; ++i) visit(offset + i * step);
    for (axis = last - 1; axis >= 0 && ++index[axis] == sizes[axis]; --axis) {
      offset -= (sizes[axis] - 1) * strides[axis];
      index[axis] = 0;
    }
    if (axis >= 0) offset += strides[axis];
  }
}

template <typename Visit>
void for_each_offset(const View& view, Visit visit) {
  for_each_offset(view.sizes, view.strides, view.offset, visit);
}

}  // namespace fissure::oracles
