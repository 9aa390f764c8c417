// The shape of every node in one call, and the value of every scalar. What Fusion could not check
// without the arguments is checked here, for dead nodes too, before anything is written.
#pragma once

#include "compiler/shapes/arguments.h"

namespace fissure {

struct Resolved {
  Sizes shape;  // A size of 0 or 1 is a literal.
  Size value;   // The bits of a scalar.
  /// For Slice and Pad, per axis: the position in the operand at which the result starts.
  Sizes starts;
  Size imaginary;  // The bits of that part of a complex tensor on the host.
};

/// One per node. Throws UserError "<op> (value <id>): <cause>".
std::vector<Resolved> resolve_shapes(const Fusion& fusion, std::span<const Described> inputs);

/// For a view: the operand's indices, in terms of the variables of the result's axes.
Indices view_map(Algebra& algebra, const Node& node, const Resolved& result, const Sizes& operand);

}  // namespace fissure
