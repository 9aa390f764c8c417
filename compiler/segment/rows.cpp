#include "compiler/segment/rows.h"

#include <bit>

#include "compiler/kernel/kernel.h"

namespace fissure {
namespace {

using kernel::kWarpSize;

// Shorter runs of 2-byte elements don't fill a line of the cache.
constexpr int kShortestRun = 64;
// With less, the states of a few reductions may not fit, and a row is left to one warp.
constexpr int kLeastSharedBytes = 1024;

}  // namespace

Rows rows_in(const Sizes& axes, const Dims& reduced, const Dims& order) {
  Rows rows{product_of(pick_axes(axes, reduced, false)),
            product_of(pick_axes(axes, reduced, true))};
  for (auto axis = order.rbegin(); axis != order.rend() && std::ranges::count(reduced, *axis) > 0;
       ++axis) {
    rows.run.insert(rows.run.begin(), *axis);
  }
  if (rows.run.empty() || rows.run.size() == reduced.size()) return rows;
  // Each position in the run gets a partial result, so each must stand for many elements.
  const Size run = product_of(pick_axes(axes, rows.run, true));
  rows.is_interleaved =
      ask(run < kShortestRun, Topic::Cost) && ask(rows.length >= run * kWarpSize, Topic::Cost);
  return rows;
}

int largest_cluster(const Planning& planning) {
  const DeviceDescription& device = planning.device;
  if (!planning.switches.on(Pass::Cluster) || !planning.switches.on(Pass::Reduction) ||
      device.shared_bytes < kLeastSharedBytes) {
    return 1;
  }
  return static_cast<int>(
      std::bit_floor(std::min<std::uint64_t>(device.cluster_blocks, device.grid_blocks)));
}

bool passes_stay_together(Planning& planning, const Rows& rows) {
  if (planning.switches.forced(Pass::Split)) return false;
  if (!planning.switches.on(Pass::Split)) return true;
  if (rows.is_interleaved) return false;
  // A block takes one row, or about four warps' width of them; two blocks fill a multiprocessor.
  const std::int64_t rows_per_block = rows.inner() ? 1 : 4 * kWarpSize;
  const int blocks = largest_cluster(planning);
  const std::int64_t capacity = planning.row_capacity() * blocks / rows_per_block;
  return ask(rows.length <= std::max<std::int64_t>(capacity, 2), Topic::Cost) ||
         ask(rows.count * blocks >= 2 * rows_per_block * planning.device.multiprocessors,
             Topic::Cost);
}

bool takes_columns(Planning& planning, const Rows& rows, int columns) {
  const Switches& switches = planning.switches;
  const std::int64_t capacity =
      planning.device.shared_bytes >= kLeastSharedBytes
          ? planning.row_capacity() * largest_cluster(planning)
          : planning.row_capacity() / planning.device.block_threads * kWarpSize;
  // The columns take a register each. So does the row, unless two of it fit shared memory.
  const bool row_is_shared = switches.on(Pass::SharedRows) &&
                             planning.device.opt_in_shared_bytes >= 4 * planning.row_capacity();
  const int registers = row_is_shared ? std::max(columns, 2) : 1 + columns;
  return rows.inner() && switches.on(Pass::InnerOuter) && switches.on(Pass::Persistent) &&
         switches.on(Pass::Reduction) && ask(rows.length * registers <= capacity, Topic::Cost);
}

}  // namespace fissure
