// The threads of a block as a RowShape lays them out: where each one works, and how those of one
// row join their states, by shuffles within a warp, through shared memory between warps, and
// through each other's shared memory between the blocks of a cluster.
#pragma once

#include "compiler/schedule/evaluate.h"
#include "compiler/schedule/folder.h"
#include "compiler/schedule/row_shape.h"

namespace fissure {

/// One state per row of a strip.
struct Partial {
  const Fold* fold;
  std::vector<State> states;
};

class RowThreads {
 public:
  RowThreads(Emitter& emitter, const RowBody& rows, const RowShape& shape);

  Position row(Index row_block);
  /// Which strips of a row this thread has in one round.
  std::vector<Position> elements(Index round);
  std::vector<Strip> strips(const Position& row, Index round);
  /// For peeled rows: this thread's element before or after the strips.
  Strip edge(const Position& row, Reg wanted = kNoReg);
  /// True in one thread of each row.
  Reg leads();

  /// Starts the streamed loads of one round on their way into the L2 cache.
  void prefetch(const Position& row, Index round);

  /// Afterwards every thread of a row has the same bits: those of the whole row. A caller that
  /// reduces in a loop may say which of its two `turn`s it is, which saves a cluster barrier.
  void reduce(std::span<Partial> partials, std::optional<Index> turn = std::nullopt);

  /// Of one value of each thread of a row.
  struct Prefix {
    Reg before;  // Of the threads before this one.
    Reg total;
  };
  Prefix scan_in_warp(const Fold& fold, Reg own);
  /// For each of the thread's rows, from the total of its warp.
  std::vector<Prefix> scan_across_warps(const Fold& fold, const Lanes& totals);

  /// Call last in a loop whose body reduces or scans, so that no round overtakes the one before.
  void end_round();
  /// Call last in the kernel.
  void end_kernel();

  const Index in_row;     // Which of a row's threads this is.
  const Index row_index;  // Which of the block's rows it has.

 private:
  /// The elements of a peeled row before its first strip.
  Index head_of(const Position& row);
  State shuffled(const State& state, Reg lane);
  State butterfly(const Fold& fold, State state, int first, int end);
  /// The threads that `write` put their states into new shared arrays, one for each field. `place`
  /// gives a lane's element, of `elements` for each lane.
  using Arrays = std::vector<std::vector<int>>;
  Arrays publish(std::span<const Partial> partials, int elements, Index place, Reg writes);
  /// Joins `parts` states, which `load` gives field by field from an array, a lane and a part.
  void collect(std::span<Partial> partials, const Arrays& arrays, int parts,
               const std::function<Reg(int, std::size_t, Position)>& load);
  void reduce_across_warps(std::span<Partial> partials);
  void reduce_across_cluster(std::span<Partial> partials, std::optional<Index> turn);

  Emitter& emitter_;
  const RowBody& rows_;
  const RowShape& shape_;
  const Size length_;
  const int stride_;   // Between the threads of one row.
  const int in_warp_;  // The threads of one row in a warp.
  const int parts_;    // The warps that share a row.
  const Index lane_;
  int barriers_ = 0;          // In this round.
  int cluster_barriers_ = 0;  // Likewise; one with a turn counts twice.
};

}  // namespace fissure
