#include "compiler/runtime/index_flag.h"

#include <fissure/executable.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "compiler/cuda/device.h"

namespace fissure {
namespace {

constexpr const char* kReport =
    "an earlier call of a fusion met an index out of range on the GPU, so what depends on that "
    "index is wrong";

void fail_at_exit_if_unchecked() {
  static const pid_t owner = [] {
    // The driver has started, so its own handler runs after this one.
    std::atexit([] {
      if (getpid() != owner || !cuda::any_flag_is_raised()) return;
      std::fprintf(stderr, "fissure: error: %s; check_indices() raises this in time\n", kReport);
      std::fflush(nullptr);
      std::_Exit(EXIT_FAILURE);
    });
    return getpid();
  }();
}

}  // namespace

std::shared_ptr<std::int32_t> IndexFlag::word(int device) {
  const std::scoped_lock lock(mutex_);
  if (!word_) {
    word_ = cuda::mapped_flag(device);
    fail_at_exit_if_unchecked();
  }
  if (!announced_ && std::atomic_ref(*word_) != 0) {
    announced_ = true;
    std::fprintf(stderr, "fissure: %s\n", kReport);
  }
  return word_;
}

void IndexFlag::check() {
  const std::scoped_lock lock(mutex_);
  announced_ = false;
  if (word_ && lower_flag(*word_)) throw IndexOutOfRange(kReport);
}

}  // namespace fissure
