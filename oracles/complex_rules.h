// How pointwise ops carry the bounds of complex numbers: one for each part.
#pragma once

#include <fissure/op.h>

#include <array>

#include "oracles/bound.h"
#include "oracles/contract.h"

namespace fissure::oracles {

using ComplexBound = std::array<Bound, 2>;

/// For an op of the table, on parts of this dtype. A real or bool result is the first.
ComplexBound complex_rule(Op op, const ComplexBound& a, const ComplexBound& b, DType part,
                          const Contract& contract);

}  // namespace fissure::oracles
