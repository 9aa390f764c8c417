// How many blocks a multiprocessor runs at the same time.
#pragma once

#include <fissure/options.h>

#include <algorithm>

namespace fissure::kernel {

// These hold for every GPU from sm_75 on.
inline constexpr int kMultiprocessorRegisters = 64 * 1024;
inline constexpr int kMostResidentBlocks = 16;
inline constexpr int kReservedSharedBytes = 1024;  // At most, for each block, by the driver.

/// The most shared memory that one block can have.
inline int shared_limit(const DeviceDescription& device) {
  return std::max(device.shared_bytes, device.opt_in_shared_bytes);
}

/// As far as threads and shared memory decide. It is 0 if one block has too much of the latter.
inline int resident_blocks(const DeviceDescription& device, int threads,
                           std::int64_t shared_bytes) {
  const int by_threads = std::min(device.threads_per_multiprocessor / threads, kMostResidentBlocks);
  if (shared_bytes == 0) return by_threads;
  // Shared memory is handed out in units of 256 bytes, or fewer.
  const std::int64_t taken = (shared_bytes + 255) / 256 * 256 + kReservedSharedBytes;
  const std::int64_t by_memory = (shared_limit(device) + kReservedSharedBytes) / taken;
  if (shared_bytes > shared_limit(device)) return 0;
  return static_cast<int>(std::clamp<std::int64_t>(by_memory, 1, by_threads));
}

}  // namespace fissure::kernel
