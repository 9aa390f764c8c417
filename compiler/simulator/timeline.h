// Numbers the stretches in which blocks run, so that the order of two accesses can be told from
// their numbers.
//
// An epoch is what one block does between two of its barriers. The simulator runs a cluster, or a
// lone block, up to the next grid barrier before it turns to another, and within a cluster each
// block up to the next cluster barrier. So three marks divide the epochs so far:
//
//   before the last grid barrier | other clusters | before the last cluster barrier | since
//                                ^ grid_start     ^ cluster_start                   ^ phase_start
//
// No block owns the epoch at a mark. It stands for accesses by several blocks.
#pragma once

#include <cstdint>
#include <vector>

namespace fissure::simulator {

using Epoch = std::uint32_t;

/// The present, as one memory space sees it.
struct Clock {
  Epoch ordered_before = 0;  // Earlier accesses come before all that any block does from now on.
  Epoch cluster_start = 0;
  Epoch epoch = 0;
  int rank = 0;
  const std::int8_t* ranks = nullptr;

  [[nodiscard]] bool is_of_this_block(Epoch other) const {
    return other >= cluster_start && ranks[other] == rank;
  }
};

class Timeline {
 public:
  /// There is an epoch in the record of each element, so they have few bits.
  static constexpr int kEpochBits = 20;

  void pass_grid_barrier() { grid_start_ = cluster_start_ = phase_start_ = add(kNoBlock); }
  void turn_to_next_cluster() { cluster_start_ = phase_start_ = add(kNoBlock); }
  void pass_cluster_barrier() { phase_start_ = add(kNoBlock); }
  /// The block of this rank in the cluster starts, resumes, or passes a barrier of its own.
  void begin_epoch(int rank) { add(rank); }

  [[nodiscard]] Clock global_clock() const { return clock(grid_start_); }
  [[nodiscard]] Clock shared_clock() const { return clock(phase_start_); }

  /// Whether to `renumber` before the next epoch: three marks may follow it.
  [[nodiscard]] bool is_running_out() const { return ranks_.size() + 4 >= 1 << kEpochBits; }

  /// Leaves one epoch for each block between two marks, and gives each old epoch's new number.
  std::vector<Epoch> renumber() {
    constexpr int kPerStretch = 1 + kMostRanks;
    const auto first_of = [](int stretch) { return static_cast<Epoch>(1 + stretch * kPerStretch); };
    const auto renumbered = [&](Epoch epoch) {
      const int stretch =
          int{epoch >= grid_start_} + int{epoch >= cluster_start_} + int{epoch >= phase_start_};
      return first_of(stretch) + 1 + ranks_[epoch];
    };
    std::vector<Epoch> numbers(ranks_.size());
    for (Epoch epoch = 1; epoch < numbers.size(); ++epoch) numbers[epoch] = renumbered(epoch);
    grid_start_ = numbers[grid_start_];
    cluster_start_ = numbers[cluster_start_];
    phase_start_ = numbers[phase_start_];
    ranks_.resize(1);
    while (ranks_.size() < first_of(4))
      add(static_cast<int>((ranks_.size() - 1) % kPerStretch) - 1);
    return numbers;
  }

 private:
  static constexpr int kNoBlock = -1;
  static constexpr int kMostRanks = 16;

  Epoch add(int rank) {
    ranks_.push_back(static_cast<std::int8_t>(rank));
    return ranks_.size() - 1;
  }

  [[nodiscard]] Clock clock(Epoch ordered_before) const {
    return {ordered_before, cluster_start_, static_cast<Epoch>(ranks_.size() - 1), ranks_.back(),
            ranks_.data()};
  }

  std::vector<std::int8_t> ranks_{kNoBlock, kNoBlock};  // By epoch. Epoch 0 is no access.
  Epoch grid_start_ = 1;
  Epoch cluster_start_ = 1;
  Epoch phase_start_ = 1;
};

}  // namespace fissure::simulator
