#include "compiler/graph/static_shape.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/check.h"

namespace fissure {

void check_shape_limits(std::string_view what, const Dims& shape) {
  if (shape.size() > kMaxRank) {
    refuse("{}: rank {} is past the limit of {}", what, shape.size(), kMaxRank);
  }
  std::int64_t room = kElementLimit;
  for (std::int64_t size : shape) room /= std::max<std::int64_t>(size, 1);
  if (room == 0) {
    refuse("{}: the shape {} is past the limit of 2^59 elements", what, describe_shape(shape));
  }
}

std::int64_t checked_axis(std::string_view what, std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) refuse("{}: rank {} has no axis {}", what, rank, axis);
  return axis < 0 ? axis + rank : axis;
}

Dims checked_permutation(std::string_view what, Dims order, int rank) {
  if (order.size() != rank) {
    refuse("{}: the order names {} axes, but there are {}", what, order.size(), rank);
  }
  std::vector<bool> seen(rank);
  for (std::int64_t& axis : order) {
    axis = checked_axis(what, axis, rank);
    if (seen[axis]) refuse("{}: axis {} is named twice", what, axis);
    seen[axis] = true;
  }
  return order;
}

std::string describe_shape(const Dims& shape) {
  std::vector<std::string> sizes;
  for (std::int64_t size : shape) sizes.push_back(is_known(size) ? std::to_string(size) : "?");
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

}  // namespace fissure
