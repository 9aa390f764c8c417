// The schedulers, each in a file of its name. schedule.cpp lists them in the order of asking.
#pragma once

#include "compiler/schedule/schedule.h"

namespace fissure {

/// Along a shorter axis, the cache transposes as well as a tile does.
inline constexpr int kShortestTileEdge = 8;

/// Each thread takes a few vectors of the axes, flattened in the order of memory.
void schedule_pointwise(Scheduling& scheduling, const Body& body);

/// For accesses that disagree on the fastest axis: each block takes a tile, and those of the
/// minority pass through shared memory.
std::string_view transpose_declines(Planning& planning, const Body& body);
void schedule_transpose(Scheduling& scheduling, const Body& body);

/// Reductions along any axes, with what comes before, between and after them.
void schedule_reduction(Scheduling& scheduling, const Body& body);

/// The threads of a row go along it in rounds, and carry its total from one to the next. Few
/// long rows are split among blocks that wait for each other.
void schedule_scan(Scheduling& scheduling, const Body& body);

}  // namespace fissure
