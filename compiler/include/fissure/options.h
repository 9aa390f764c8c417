// How a fusion is compiled. No option changes what it means.
#pragma once

#include <fissure/types.h>

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

namespace fissure {

/// The GPU that schedules are made for; the defaults are an H100's. Under a tiny description, small
/// tensors reach the tiled, split, persistent, clustered and 64-bit paths, on a real GPU too.
/// What it promises beyond the GPU that runs a call is not used.
struct DeviceDescription {
  int multiprocessors = 132;               ///< At least 1.
  int threads_per_multiprocessor = 2048;   ///< At least `block_threads`.
  int block_threads = 1024;                ///< A power of two from 32 to 1024.
  int shared_bytes = 48 * 1024;            ///< Per block, from 0 to 48 KiB.
  int row_registers = 64;                  ///< What a thread may spend on holding rows; at least 1.
  std::int64_t grid_blocks = 0x7fff'ffff;  ///< From 1 to 2^31 - 1.
  std::int64_t index_limit = 0x7fff'ffff;  ///< The largest 32-bit index, from 1 to 2^31 - 1.
  /// What a block may have if its kernel opts in to more than `shared_bytes`, from 0 to 1 MiB. The
  /// blocks of a multiprocessor share as much.
  int opt_in_shared_bytes = 227 * 1024;
  int cluster_blocks = 16;     ///< A power of two up to 16; 1 for a GPU without clusters.
  int cache_bytes = 50 << 20;  ///< Of the L2 cache.
  bool operator==(const DeviceDescription&) const = default;
};

/// Sees, and may change, each stage's product. It is defined inside the project.
class Hook;

struct Options {
  std::set<std::string> disabled;  ///< Names from `switches()`.
  /// Names from `switches()` that are `forceable`: used wherever they are correct, at any cost.
  std::set<std::string> forced;
  std::optional<DeviceDescription> device;  ///< By default, that of the device that runs the call.
  bool verify = false;                      ///< Check each stage's product.
  std::shared_ptr<Hook> hook;
};

/// A pass or scheduler that can be switched off.
struct Switch {
  std::string_view name;
  std::string_view summary;
  bool forceable = false;
};

std::span<const Switch> switches();

}  // namespace fissure
