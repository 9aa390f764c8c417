// Alias analysis: which outputs are inputs or views of inputs, and which inputs an update touches.
// It looks at the graph as written, so no later pass can change what shares memory with what.
#pragma once

#include <map>

#include "compiler/shapes/overlap.h"
#include "compiler/shapes/shapes.h"

namespace fissure {

struct OutputAlias {
  int input = -1;  // -1 for a new tensor.
  bool is_input = false;
  Strided view;  // From the input's first element.
};

struct Aliases {
  std::vector<OutputAlias> outputs;
  /// By (an update's target, any input), for the pairs that share memory, the target itself too.
  std::map<std::pair<int, int>, Overlap> overlaps;

  /// The inputs that share memory with a target.
  [[nodiscard]] std::vector<std::pair<int, Overlap>> overlapping(int target) const;
};

/// Refuses a target that overlaps itself or another target.
Aliases find_aliases(Algebra& algebra, const Fusion& fusion, std::span<const Argument> arguments,
                     std::span<const Described> inputs, std::span<const Resolved> resolved);

/// The view of `base` through a map that has only variables for atoms.
Strided compose(const Strided& base, const Indices& map, const Sizes& shape);

}  // namespace fissure
