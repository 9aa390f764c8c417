#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "compiler/planning.h"

namespace fissure {
namespace {

// In the order of Pass.
constexpr std::array<Switch, 22> kSwitches{{
    {"cse", "Compute equal values once."},
    {"constants", "Compute on the host what is the same in every element."},
    {"casts", "Drop a cast that loses nothing from a chain of casts."},
    {"welford", "Take the variance of long rows in one pass.", true},
    {"online-softmax", "Sum a long softmax row in one pass, and invert any softmax's sum once.",
     true},
    {"inline", "Compute a value again where that is cheaper than storing it.", true},
    {"merge", "Put several stages into one kernel."},
    {"in-place", "Write an update straight into its target where that is safe."},
    {"vectorize", "Move up to 16 bytes per access.", true},
    {"pointwise", "Give a thread several elements of a pointwise kernel."},
    {"transpose", "Pass tiles through shared memory where layouts disagree.", true},
    {"reduction", "Share a row among the threads of a block."},
    {"persistent", "Hold a row in registers between the passes over it."},
    {"split", "Share a reduction or scan among blocks when rows are few.", true},
    {"inner-outer", "Reduce rows and columns in one kernel."},
    {"scan", "Share a scan among the threads of a block."},
    {"atomics", "Scatter in a kernel even where the order of the threads decides the result."},
    {"cluster", "Share a row among the blocks of a cluster.", true},
    {"shared-rows", "Keep a row in shared memory between the passes over it.", true},
    {"unroll", "Give one thread all of a short reduction, or both halves of a cat.", true},
    {"horizontal", "Launch small kernels that are independent of each other as one."},
    {"grid-barrier", "Let blocks wait for each other, in place of a second kernel.", true},
}};

std::size_t position_of(const std::string& name) {
  const auto* found = std::ranges::find(kSwitches, name, &Switch::name);
  if (found != kSwitches.end()) return found - kSwitches.begin();
  std::vector<std::string_view> names;
  names.reserve(kSwitches.size());
  for (const Switch& row : kSwitches) names.push_back(row.name);
  refuse("there is no pass or scheduler named '{}'; there are {}", name, fmt::join(names, ", "));
}

void check_range(std::string_view field, std::int64_t value, std::int64_t low, std::int64_t high) {
  if (value < low || value > high) {
    refuse("device: {} is {}, and must be from {} to {}", field, value, low, high);
  }
}

}  // namespace

std::span<const Switch> switches() { return kSwitches; }

Switches::Switches(const Options& options) {
  for (const std::string& name : options.disabled) disabled_.set(position_of(name));
  for (const std::string& name : options.forced) {
    const std::size_t position = position_of(name);
    if (!kSwitches[position].forceable) refuse("'{}' can be disabled, but not forced", name);
    if (disabled_[position]) refuse("'{}' is both disabled and forced", name);
    forced_.set(position);
  }
}

void check_device(const DeviceDescription& device) {
  const DeviceDescription largest;
  check_range("multiprocessors", device.multiprocessors, 1, 1 << 16);
  check_range("block_threads", device.block_threads, 32, largest.block_threads);
  if (!std::has_single_bit(static_cast<unsigned>(device.block_threads))) {
    refuse("device: block_threads is {}, and must be a power of two", device.block_threads);
  }
  check_range("threads_per_multiprocessor", device.threads_per_multiprocessor, device.block_threads,
              1 << 16);
  check_range("shared_bytes", device.shared_bytes, 0, largest.shared_bytes);
  check_range("row_registers", device.row_registers, 1, 256);
  check_range("grid_blocks", device.grid_blocks, 1, largest.grid_blocks);
  check_range("index_limit", device.index_limit, 1, largest.index_limit);
  check_range("opt_in_shared_bytes", device.opt_in_shared_bytes, 0, 1 << 20);
  check_range("cluster_blocks", device.cluster_blocks, 1, largest.cluster_blocks);
  if (!std::has_single_bit(static_cast<unsigned>(device.cluster_blocks))) {
    refuse("device: cluster_blocks is {}, and must be a power of two", device.cluster_blocks);
  }
  check_range("cache_bytes", device.cache_bytes, 0, std::numeric_limits<int>::max());
}

}  // namespace fissure
