// A reduction's or scan's Body over two axes: its rows, and the elements of a row.
#pragma once

#include "compiler/schedule/schedule.h"

namespace fissure {

inline constexpr int kRowAxis = 0;
inline constexpr int kElementAxis = 1;

struct RowBody {
  Body body;
  bool inner = true;  // A row's own elements are neighbours in memory, rather than the rows.
  /// The loads that bring new bytes for each element. What the others read is broadcast or small,
  /// and comes from a cache.
  std::vector<int> streamed;
  /// If not 1, so many neighbouring rows are parts of one, and a second kernel joins them.
  Size group = 1;
  /// Of such a second kernel: the threads of the first one's blocks.
  int first_kernel_threads = 0;
};

RowBody in_rows(const Scheduling& scheduling, const Body& body);

/// The passes over a row that its reductions and its stores at every point take.
int passes_of(const Body& body);

/// What one of those passes has to compute.
std::vector<int> roots_of_pass(const Body& body, int pass);

/// How many of its folds run across the rows.
int columns_of(const Body& body);

}  // namespace fissure
