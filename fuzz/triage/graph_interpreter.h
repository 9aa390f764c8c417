// Computes single elements of the compiler's graph, with none of its later stages. If a wrong
// result is already wrong here, no scheduler is to blame for it.
#pragma once

#include "case_format/case.h"
#include "compiler/segment/segments.h"

namespace fissure::fuzz {

/// The value of an index at a point of its axes.
std::int64_t evaluate_at(Index index, std::span<const std::int64_t> point);
Dims evaluate_at(std::span<const Index> indices, std::span<const std::int64_t> point);

/// The sizes in the call that is being planned.
Dims hints_of(std::span<const Size> sizes);

/// The point that comes at `position` in row-major order.
Dims point_at(std::int64_t position, const Dims& shape);

/// Where a tensor starts in its storage. Both parts of a complex element count.
std::int64_t first_part_of(const corpus::Call& call, int input);

/// Nothing if it takes a library or random numbers, a bad index, or too long. `buffers` begin with
/// the inputs.
std::optional<Scalar> interpret(const Graph& graph, std::span<const Buffer> buffers,
                                const corpus::Call& call, int step, const Dims& at);

}  // namespace fissure::fuzz
