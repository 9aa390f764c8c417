// How long a GPU takes, in cycles of a multiprocessor. Schedulers describe what one block does, and
// compare candidates by the time that this gives. Only ratios matter, and those of the constants
// differ little between recent GPUs; what differs much is in the device description.
#pragma once

#include <fissure/options.h>

namespace fissure::cost {

// Rates, for one multiprocessor and cycle.

/// Its share of the memory's bandwidth: 3 TB/s over 132 multiprocessors at 1.75 GHz.
inline constexpr double kMemoryBytes = 13;
/// Its share of the L2 cache's, which is about twice that.
inline constexpr double kCacheBytes = 26;
/// What its own port carries while the others leave the bandwidth to it.
inline constexpr double kPortBytes = 48;
/// Four schedulers issue to 32 lanes each, in about four cycles of five.
inline constexpr double kInstructions = 100;

// Latencies.

inline constexpr double kMemoryLatency = 900;  // Under load; twice that of an idle device.
inline constexpr double kCacheLatency = 300;
inline constexpr double kDependentInstruction = 2;     // A warp alone issues every other cycle.
inline constexpr double kShuffleLatency = 30;          // With the merge that waits for it.
inline constexpr double kBarrierLatency = 80;          // With a store before it and a load after.
inline constexpr double kClusterBarrierLatency = 600;  // Likewise, and for the slowest block.
inline constexpr double kGridBarrierLatency = 5000;    // Until every block's loads have arrived,
inline constexpr double kArrivalLatency = 6;    // and for each block, since all add to one counter.
inline constexpr double kBlockLatency = 500;    // From a block's end to its successor's start.
inline constexpr double kLaunchLatency = 4000;  // Likewise for a kernel.

/// A load moves whole sectors, and the caches hold lines.
inline constexpr int kSectorBytes = 32;
inline constexpr int kLineBytes = 128;

/// What a kernel can count on if its blocks must all be resident: registers for 1,024 threads.
inline constexpr int kCooperativeRegisters = 64;

struct BlockWork {
  int threads = 0;
  double memory_bytes = 0;
  double cache_bytes = 0;   // That come from the L2 cache.
  double instructions = 0;  // Of each thread.
  double latency = 0;       // The cycles for which it only waits.
  double start = 0;         // The cycles for which its start holds up that of the next block.
};

/// The blocks that fit a multiprocessor; 0 if not even one does.
int resident_blocks(const DeviceDescription& device, int threads, int registers,
                    std::int64_t shared_bytes);

/// The clusters that the device runs at once, or the blocks if `cluster_blocks` is 1.
std::int64_t resident_clusters(const DeviceDescription& device, int resident_blocks,
                               int cluster_blocks);

/// For `blocks` such blocks, of which `at_once` run at a time.
double cycles(const DeviceDescription& device, const BlockWork& work, double blocks,
              double at_once);

/// What memory moves in the time of a launch.
inline std::int64_t launch_bytes(const DeviceDescription& device) {
  return static_cast<std::int64_t>(kLaunchLatency * kMemoryBytes) * device.multiprocessors;
}

}  // namespace fissure::cost
