// What the segmenter must know of a reduction's rows: how much of them one kernel can keep.
#pragma once

#include "compiler/passes/graph.h"
#include "compiler/planning.h"

namespace fissure {

struct Rows {
  Size count;
  Size length;
  /// The reduced axes that lie innermost in memory, from the outermost of them. If there are none,
  /// the rows are neighbours in memory, rather than the elements of one row.
  Dims run;
  /// The run is only a short piece of its row, between those of other rows, as the channels of one
  /// group are in a channels-last image.
  bool is_interleaved = false;

  [[nodiscard]] bool inner() const { return !run.empty() && !is_interleaved; }
};

/// `order` lists the axes from the outermost in memory.
Rows rows_in(const Sizes& axes, const Dims& reduced, const Dims& order);

/// The most blocks that may share a row as a cluster.
int largest_cluster(const Planning& planning);

/// Whether one kernel should make several passes over such a row.
bool passes_stay_together(Planning& planning, const Rows& rows);

/// Whether that kernel can also carry this many reductions across such rows.
bool takes_columns(Planning& planning, const Rows& rows, int columns);

}  // namespace fissure
