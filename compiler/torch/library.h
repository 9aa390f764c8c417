// The ops that libtorch runs, on memory that the plan owns.
#pragma once

#include <c10/core/Device.h>
#include <fissure/context.h>

namespace fissure {

void run_in_libtorch(const LibraryCall& call, c10::Device device);

}  // namespace fissure
