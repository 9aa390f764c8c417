// How the threads of a block lie over the rows of a reduction or scan, and whether rows are held in
// registers, streamed, or split among blocks. Sizes are asked about in buckets, so that few kernels
// serve many shapes.
#pragma once

#include "compiler/schedule/schedule.h"

namespace fissure {

struct Rows {
  Size count;
  Size length;
  bool inner = true;  // A row's own elements are neighbours in memory, rather than the rows.
};

/// `order` lists the axes from the outermost in memory.
Rows rows_in(const Sizes& axes, const Dims& reduced, const Dims& order);

/// For the segmenter: whether one block should make several passes over such a row.
bool passes_stay_together(Planning& planning, const Rows& rows);

/// For the segmenter: whether a block can also carry this many reductions across such rows.
bool takes_columns(Planning& planning, const Rows& rows, int columns);

inline constexpr int kRowAxis = 0;
inline constexpr int kElementAxis = 1;

/// The body over those two axes.
struct RowBody {
  Body body;
  bool inner = true;
};

RowBody in_rows(Algebra& algebra, const Body& body);

/// The passes over a row that its reductions and its stores at every point take.
int passes_of(const Body& body);

struct RowShape {
  bool inner = true;
  int width = 1;            // Of a strip: along the row if `inner`, else across rows.
  int row_threads = 1;      // That share a row.
  int block_rows = 1;       // Rows per block; strips of rows if not `inner`.
  int strips = 1;           // That a thread handles at a time.
  bool held = false;        // Those are all of its share of the row.
  int resident_blocks = 1;  // That a multiprocessor has registers for, if rows are held.
  bool prefetches = false;  // The rows of the block that will take this one's place.
  bool transient = false;   // The rows pass through the L2 cache without displacing what it holds.
  Size row_strips;          // The extents of the two axes, one of them counted in strips.
  Size element_strips;
  /// If set, rows start off a vector's boundary. This is the first element's place in memory, by
  /// the row's variable. Strips start at the first boundary, and the row's two edges are peeled.
  std::optional<Index> row_start;
  std::optional<Size> splits;  // Blocks that share a row.

  [[nodiscard]] int threads() const { return row_threads * block_rows; }
  [[nodiscard]] int strip_axis() const { return inner ? kElementAxis : kRowAxis; }
  [[nodiscard]] Size row_blocks() const { return ceil_div(row_strips, block_rows); }
  [[nodiscard]] Size rounds() const { return ceil_div(element_strips, row_threads * strips); }
};

RowShape choose_row_shape(const Scheduling& scheduling, const RowBody& rows);

/// The least power of two that is at least `size`, but from `low` to `high`, which are such powers.
int bucket(Size size, int low, int high);

/// How many of its folds run across the rows.
int columns_of(const Body& body);

}  // namespace fissure
