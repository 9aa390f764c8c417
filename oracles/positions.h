// Elements of a tensor, by their numbers in row-major order.
#pragma once

#include <memory>

#include "oracles/memory.h"

namespace fissure::oracles {

/// Cheap to copy and to compare, so that pointwise ops can pass theirs on.
class Positions {
 public:
  Positions(std::int64_t first, std::int64_t count) : first_(first), count_(count) {}
  explicit Positions(Dims listed)
      : count_(listed.size()), listed_(std::make_shared<const Dims>(std::move(listed))) {}

  [[nodiscard]] std::size_t size() const { return count_; }
  std::int64_t operator[](std::size_t i) const { return listed_ ? (*listed_)[i] : first_ + i; }
  [[nodiscard]] bool are_all_of(std::size_t count) const { return !listed_ && count_ == count; }

  bool operator==(const Positions& other) const {
    if (listed_ && other.listed_) return listed_ == other.listed_ || *listed_ == *other.listed_;
    return !listed_ && !other.listed_ && first_ == other.first_ && count_ == other.count_;
  }

 private:
  std::int64_t first_ = 0;
  std::size_t count_;
  std::shared_ptr<const Dims> listed_;
};

/// Takes the positions of a tensor of these sizes to offsets. A stride may be negative.
struct Mapping {
  Dims sizes;
  Dims strides;
  std::int64_t offset = 0;

  std::int64_t operator()(std::int64_t position) const {
    std::int64_t result = offset;
    for (std::size_t axis = sizes.size(); axis-- > 0 && position > 0; position /= sizes[axis]) {
      result += position % sizes[axis] * strides[axis];
    }
    return result;
  }

  Positions operator()(const Positions& positions) const {
    Dims offsets;
    offsets.reserve(positions.size());
    if (positions.are_all_of(element_count(sizes))) {
      for_each_offset(sizes, strides, offset, [&](std::int64_t at) { offsets.push_back(at); });
    } else {
      for (std::size_t i = 0; i < positions.size(); ++i) offsets.push_back((*this)(positions[i]));
    }
    return Positions(std::move(offsets));
  }
};

}  // namespace fissure::oracles
