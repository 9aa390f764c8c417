// How threads and blocks lie over the rows of a reduction or scan, and where a row stays between
// the passes over it. The cost model (row_cost.h) picks one of some hundreds of candidates. Sizes
// are asked about in buckets, so that few kernels serve many shapes.
#pragma once

#include "compiler/schedule/row_body.h"

namespace fissure {

enum class Residence : std::uint8_t {
  Registers,
  Shared,  // Each thread copies its own strips there, and so needs no barrier to read them.
  Memory,  // Each pass loads it again.
};

/// In one round, each thread of a row takes `strips` strips. The blocks of a cluster, or of a
/// split, take the rounds in turn.
struct RowShape {
  bool inner = true;
  int width = 1;  // Of a strip: along the row if `inner`, else across rows.
  int row_threads =
      1;               // Of one block, that share a row: a power of two, or whole warps if `inner`.
  int block_rows = 1;  // Rows per block; strips of rows if not `inner`.
  int strips = 1;
  Residence residence = Residence::Memory;
  int shared_rounds = 0;    // That a block has room for in shared memory.
  int cluster_blocks = 1;   // That share a row, and join their states through shared memory.
  int registers = 0;        // Estimated, for a thread.
  int resident_blocks = 1;  // Of a multiprocessor.
  bool prefetches = false;  // What the block, or the one that takes its place, loads next.
  bool transient = false;   // The rows pass through the L2 cache without displacing what it holds.
  Size row_strips;          // The extents of the two axes, one of them counted in strips.
  Size element_strips;
  /// If set, rows start off a vector's boundary. This is the first element's place in memory, by
  /// the row's variable. Strips start at the first boundary, and the row's two edges are peeled.
  std::optional<Index> row_start;
  /// Blocks that share a row, and join their states through global memory.
  std::optional<Size> splits;

  [[nodiscard]] int threads() const { return row_threads * block_rows; }
  [[nodiscard]] int strip_axis() const { return inner ? kElementAxis : kRowAxis; }
  /// The rows that a thread works on at a time.
  [[nodiscard]] int lanes() const { return inner ? 1 : width; }
  /// The threads of one row in one warp.
  [[nodiscard]] int row_threads_in_warp() const {
    return std::clamp(kernel::kWarpSize / (inner ? 1 : block_rows), 1, row_threads);
  }
  [[nodiscard]] Size row_blocks() const { return ceil_div(row_strips, block_rows); }
  [[nodiscard]] Size rounds() const { return ceil_div(element_strips, row_threads * strips); }
};

RowShape choose_row_shape(const Scheduling& scheduling, const RowBody& rows);

/// For `fissure explain`.
std::string to_string(const RowShape& shape);

/// The least power of two that is at least `size`, but from `low` to `high`, which are such powers.
int bucket(Size size, int low, int high);

}  // namespace fissure
