// For each op: which elements of its operands an element depends on, and how their bounds combine.
#pragma once

#include "oracles/bounds.h"

namespace fissure::oracles {

/// There is at least one position. `part` is 1 for the imaginary one of a complex value.
Bounds op_bounds(CallBounds& call, Value value, const Positions& positions, int part);

/// How many terms each element of a reduction or a product has; 1 for any other op.
double terms_of(const CallBounds& call, Value value);

}  // namespace fissure::oracles
