// What its owners have let go of, but a queued kernel may still be using.
//
// Nothing tracks launches, which would cost every call. Such things are instead collected here,
// and released many at a time, after one wait for the devices, by whoever needs a new one.
#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "compiler/cuda/capture.h"
#include "compiler/cuda/driver.h"

namespace fissure::cuda {

template <typename T>
class Retired {
 public:
  /// Never calls the driver, so it is safe in a destructor, even one that runs at exit.
  void add(T item) {
    const std::scoped_lock lock(mutex_);
    items_.push_back(item);
  }

  /// All of them, no longer in use, or none if there are fewer than `least` or waiting is
  /// forbidden.
  std::vector<T> reclaim(std::size_t least) {
    std::unique_lock lock(mutex_);
    if (items_.size() < least || Capture::is_active()) return {};
    std::vector<T> items = std::exchange(items_, {});
    lock.unlock();
    synchronize_all();
    return items;
  }

 private:
  std::mutex mutex_;
  std::vector<T> items_;
};

}  // namespace fissure::cuda
