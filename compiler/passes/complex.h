// Complex arithmetic as steps on the two parts, so that no later stage knows of it.
#pragma once

#include "compiler/passes/graph_builder.h"

namespace fissure {

/// The steps of a value. Only a complex one has the second.
using Parts = std::array<int, 2>;

/// A pointwise op of the table that takes complex operands, which have one shape.
Parts lower_complex(GraphBuilder& builder, Op op, std::span<const Parts> operands);

}  // namespace fissure
