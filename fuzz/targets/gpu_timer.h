// Timing calls on a GPU that the jobs of a campaign share.
#pragma once

#include <fissure/context.h>

#include "fuzz/process/process.h"
#include "fuzz/speed/judge_speed.h"

namespace fissure::fuzz {

/// While one lives, no other process of this user has one for the same GPU.
class TurnToTime {
 public:
  TurnToTime();

 private:
  Descriptor file_;
};

/// A storage on the GPU. Its data repeats after about a million elements, which spares the host
/// from making gigabytes of it.
std::shared_ptr<void> upload(const corpus::Storage& storage, Place place);

/// The least of a few runs on the GPU's clock, each after a copy that flushes the L2 cache. Other
/// processes can only add to a time, so the least is the truest. reports/speed_repro.cpp has the
/// same in Python.
Timing time_on_gpu(const std::function<void()>& queue_call, Place place);

}  // namespace fissure::fuzz
