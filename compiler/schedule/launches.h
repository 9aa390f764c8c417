// Makes one launch of several kernels, where a launch costs about as much as their work.
//
// Small kernels that are independent of each other run side by side, each in its own range of
// blocks: an optimizer's step over many tensors. The kernel that joins the states of a split
// reduction, and a short one after it, follow in the same launch behind a grid barrier.
#pragma once

#include "compiler/schedule/schedule.h"

namespace fissure {

/// A kernel, or the stage of a library op.
using Work = std::variant<Scheduled, const Stage*>;

/// Per segment: whether another one is as far from the inputs, and so independent of it.
std::vector<bool> segments_with_company(const Planning& planning, const Segmentation& segmentation);

class Launches {
 public:
  Launches(Planning& planning, const Aliases& aliases) : planning_(planning), aliases_(aliases) {}

  /// In the order of running. `points` is the size of the kernel's segment.
  void add(Scheduled scheduled, Size points);
  void add(const Stage& library);

  std::vector<Work> finish();

 private:
  /// Kernels that run side by side, or a library op.
  struct Group {
    std::vector<Scheduled> kernels;
    const Stage* library = nullptr;
    bool is_open = false;  // To further kernels.
    Size points;           // Of their segments.
  };

  /// The first group that comes after all that the kernel depends on.
  int earliest_group(const Scheduled& scheduled);
  void note_accesses(const Scheduled& scheduled, int group);

  Planning& planning_;
  const Aliases& aliases_;
  std::vector<Group> groups_;
  int after_libraries_ = 0;
  std::map<int, int> after_reads_;   // By buffer: the group after the last that reads it,
  std::map<int, int> after_writes_;  // or writes it.
};

}  // namespace fissure
