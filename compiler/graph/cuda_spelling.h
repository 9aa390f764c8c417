// How pointwise ops are written in CUDA. The spellings live in the op table, beside the host
// arithmetic that they must agree with.
#pragma once

#include <fissure/op.h>
#include <fissure/types.h>

#include <string_view>

namespace fissure {

/// For a pointwise op other than Cast, and a dtype that it takes: an expression that needs no
/// header, to stand on the right of an `=`. It is a fmt format string, with {0}, {1} and {2} for
/// the operands. Each may be repeated, and must need no parentheses.
std::string_view cuda_spelling(Op op, DType dtype);

/// A narrow float is an unsigned integer that holds its bits.
std::string_view cuda_type(DType dtype);

}  // namespace fissure
