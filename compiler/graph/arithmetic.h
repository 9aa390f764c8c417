// What pointwise ops compute, on the host. Constant folding and the simulator share it.
#pragma once

#include <fissure/op.h>
#include <fissure/types.h>

#include <cstddef>

namespace fissure {

/// An element as it lies in memory, zero-extended. A bool is 0 or 1.
using Bits = std::uint64_t;

/// Converts as Op::Cast does. A number of a complex dtype stands for one of its parts.
Bits to_bits(Scalar value, DType dtype);
Scalar from_bits(Bits bits, DType dtype);
inline Scalar held_as(Scalar value, DType dtype) { return from_bits(to_bits(value, dtype), dtype); }

/// Computes `count` elements. Operands past the op's arity are not read.
using LaneFunction = void (*)(Bits* result, const Bits* a, const Bits* b, const Bits* c,
                              std::size_t count);

/// For a pointwise op other than Cast, and a dtype that it takes.
LaneFunction lane_function(Op op, DType dtype);
LaneFunction cast_function(DType from, DType to);

}  // namespace fissure
