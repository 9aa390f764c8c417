#include "compiler/cuda/cooperation.h"

#include <fmt/format.h>

namespace fissure::cuda {

// Before sm_80 the copy is done at once. Only 16 bytes can bypass the L1 cache.
std::string async_copy(std::string_view to, std::string_view from, int bytes,
                       std::string_view predicate, Helpers& helpers) {
  constexpr std::string_view kDefinition = R"([](void* to, const void* from, bool on) {{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.{1}.shared.global [%0], [%1], {0}, %2;"
                 :: "r"((unsigned)__cvta_generic_to_shared(to)), "l"(from), "r"(on ? {0} : 0)
                 : "memory");
#else
    asm volatile("" ::: "memory");
    *({2}*)to = on ? *(const {2}*)from : {2}();
#endif
  }})";
  const std::string_view word = bytes == 16 ? "uint4" : bytes == 8 ? "uint2" : "unsigned";
  return call(fmt::format("copy_async{}", bytes),
              fmt::format(kDefinition, bytes, bytes == 16 ? "cg" : "ca", word),
              fmt::format("{}, {}, {}", to, from, predicate.empty() ? "true" : predicate), helpers);
}

std::string await_copies(int batches_left, Helpers& helpers) {
  constexpr std::string_view kDefinition = R"([] {{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group; cp.async.wait_group {};" ::: "memory");
#else
    asm volatile("" ::: "memory");
#endif
  }})";
  return call(fmt::format("await_copies{}", batches_left), fmt::format(kDefinition, batches_left),
              "", helpers);
}

// Barrier 0 is that of the whole block, at which the idle threads may be waiting.
std::string block_barrier(int threads) {
  if (threads == 0) return "__syncthreads()";
  return fmt::format(R"(asm volatile("bar.sync 1, {};" ::: "memory"))", threads);
}

// An arrival that released all memory would wait for the thread's stores to global memory.
std::string cluster_barrier(Helpers& helpers) {
  return call("cluster_barrier", R"([] {
    asm volatile("fence.release.sync_restrict::shared::cta.cluster;"
                 "barrier.cluster.arrive.relaxed.aligned;"
                 "barrier.cluster.wait.aligned;" ::: "memory");
  })",
              "", helpers);
}

// For a cooperative launch the driver provides a counter, also in a graph and for each stream: the
// second word at the address in two special registers (cooperative_groups/details/driver_abi.h).
// The blocks' arrivals add up to 2^31, so the last one turns the top bit and restores the others.
std::string grid_barrier(Helpers& helpers) {
  return call("grid_barrier", R"([] {
    __syncthreads();
    if (threadIdx.x == 0) {
      unsigned high, low, before, now;
      asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
      const unsigned long long counter = ((unsigned long long)high << 32 | low) + 4;
      const unsigned share = blockIdx.x > 0 ? 1 : 0x80000001 - gridDim.x;
      asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;"
                   : "=r"(before) : "l"(counter), "r"(share) : "memory");
      do {
        asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(counter) : "memory");
      } while ((int)(now ^ before) >= 0);
    }
    __syncthreads();
  })",
              "", helpers);
}

std::string await_earlier_kernels(Helpers& helpers) {
  return call("await_earlier_kernels", R"([] {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  })",
              "", helpers);
}

std::string peer_address(std::string_view address, std::string_view rank, Helpers& helpers) {
  return call("in_peer", R"([](void* at, unsigned rank) {
    asm("mapa.u64 %0, %0, %1;" : "+l"(at) : "r"(rank));
    return at;
  })",
              fmt::format("{}, {}", address, rank), helpers);
}

}  // namespace fissure::cuda
