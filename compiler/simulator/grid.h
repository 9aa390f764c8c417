// Runs the blocks of a launch. Those that can wait for each other, a cluster or all of a
// cooperative kernel, are alive together and take turns from barrier to barrier.
#pragma once

#include "compiler/simulator/memory.h"

namespace fissure::simulator {

/// The kernel has been verified, and the launch fits it.
void run_grid(const kernel::Kernel& kernel, const kernel::Launch& launch, Memory& memory);

}  // namespace fissure::simulator
