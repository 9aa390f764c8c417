// How much work goes into the bounds of a call, in steps: one op on one element, or one term.
#pragma once

#include <cstdint>

namespace fissure::oracles {

struct Effort {
  /// A call is bounded as a whole if none of its tensors has more elements.
  std::int64_t whole = std::int64_t{1} << 20;
  /// Otherwise, for each result: on the one element that is furthest from eager's,
  std::int64_t depth = std::int64_t{1} << 33;
  /// and on the others.
  std::int64_t breadth = std::int64_t{1} << 26;
};

}  // namespace fissure::oracles
