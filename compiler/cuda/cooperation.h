// CUDA for the instructions by which threads wait for each other and for their copies. Each
// function gives an expression, and adds the helper that it calls.
#pragma once

#include "compiler/cuda/spelling.h"

namespace fissure::cuda {

std::string async_copy(std::string_view to, std::string_view from, int bytes,
                       std::string_view predicate, Helpers& helpers);
std::string await_copies(int batches_left, Helpers& helpers);

/// Of the first `threads` of the block, or of all if that is 0.
std::string block_barrier(int threads);
std::string cluster_barrier(Helpers& helpers);
std::string grid_barrier(Helpers& helpers);

/// A kernel that begins with this may be launched before the one before it has
/// finished. That hides most of the gap between the two.
std::string await_earlier_kernels(Helpers& helpers);

/// The generic address of the same element in the shared memory of the cluster's block `rank`.
std::string peer_address(std::string_view address, std::string_view rank, Helpers& helpers);

}  // namespace fissure::cuda
