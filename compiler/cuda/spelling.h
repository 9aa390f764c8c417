// CUDA for the things that have no plain C++ spelling without a header: exact constants, casts
// and narrow floats.
//
// A narrow float is an unsigned integer. What takes inline PTX becomes a small lambda at the top of
// the kernel, which keeps the body readable, and the kernel free of names that could clash in a
// batch.
#pragma once

#include <map>
#include <span>
#include <string>

#include "compiler/graph/cuda_spelling.h"
#include "compiler/kernel/kernel.h"

namespace fissure::cuda {

/// The lambdas that a kernel uses, by name. None calls another.
using Helpers = std::map<std::string, std::string>;

/// Calls a helper, and adds it if it is new.
std::string call(const std::string& name, std::string_view definition, std::string_view arguments,
                 Helpers& helpers);

/// A literal or a cast needs no parentheses around it as an operand.
std::string literal(Bits bits, DType dtype);

std::string cast(std::string_view value, DType from, DType to, Helpers& helpers);

/// Of an f32. It is what `exp2f` is, without the three instructions that keep subnormal results.
std::string flushed_exp2(std::string_view value, Helpers& helpers);

/// Whether the CUDA of an op on floating operands may compare them, be it inside a math function.
bool may_compare(Op op, DType result);

/// The same floating value, with all that an optimizer knows of its range forgotten. It costs no
/// instruction. ptxas 13.0 knows that an f32 `fabsf(x)`, `x * x` or `exp2f(x)` is not negative, and
/// decides comparisons by that, though x may be NaN. NVVM narrows comparisons of doubles to such.
std::string without_range(std::string_view value, DType dtype, Helpers& helpers);

/// A pointwise op other than Cast.
std::string pointwise(Op op, DType dtype, std::span<const std::string> operands, Helpers& helpers);

/// The four words of Code::Philox, as a uint4.
std::string philox(std::span<const std::string> operands, Helpers& helpers);

/// A statement that joins a value with the element at an address, as one atomic step.
std::string atomic_join(Op op, DType dtype, std::string_view address, std::string_view value,
                        Helpers& helpers);

}  // namespace fissure::cuda
