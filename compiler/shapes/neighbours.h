// Which inputs lie within the address range of an update's target. An optimizer's step has
// thousands of each, so neither planning nor a call may look at every pair.
#pragma once

#include <fissure/context.h>
#include <fissure/fusion.h>

namespace fissure {

/// Each (target, other input on the device) whose ranges meet, in no order.
std::vector<std::pair<int, int>> find_neighbours(const Fusion& fusion,
                                                 std::span<const Argument> arguments);

}  // namespace fissure
