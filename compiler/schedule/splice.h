// Writes the one kernel that does the work of several. launches.h decides which.
#pragma once

#include "compiler/schedule/schedule.h"

namespace fissure {

/// Kernels that are independent of each other.
using Phase = std::span<const Scheduled>;

/// A block of the spliced kernel is as wide as the widest of its parts. It runs several blocks of a
/// narrower part that has no shared memory, and else one, beside threads that idle.
int block_threads_for(std::span<const Scheduled* const> parts);
bool idles_threads(const kernel::Kernel& part, int threads);

/// The blocks of so many threads that a part, or all of a phase, takes.
Size blocks_within(const Scheduled& part, int threads);
Size blocks_within(Phase phase, int threads);

/// With several phases it is cooperative, and has `resident_blocks` for each multiprocessor.
Scheduled splice(const DeviceDescription& device, const Aliases& aliases,
                 std::span<const Phase> phases, int resident_blocks);

}  // namespace fissure
