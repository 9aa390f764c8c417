// The word that a fusion's kernels on GPUs set when they meet an index out of range. The host does
// not wait for them, so it learns of that later, and sees to it that it is never lost.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

namespace fissure {

class IndexFlag {
 public:
  /// For a call's kernels. It says on stderr if an earlier call has raised it.
  std::shared_ptr<std::int32_t> word(int device);

  /// Throws IndexOutOfRange if it is raised, and lowers it.
  void check();

 private:
  std::mutex mutex_;
  std::shared_ptr<std::int32_t> word_;
  bool announced_ = false;
};

/// Whether it was raised.
inline bool lower_flag(std::int32_t& word) { return std::atomic_ref(word).exchange(0) != 0; }

}  // namespace fissure
