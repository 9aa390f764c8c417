// The GPU, through a driver that is loaded on first use: one build works with and without one.
#pragma once

#include <fissure/context.h>
#include <fissure/error.h>
#include <fissure/options.h>

#include <memory>
#include <span>
#include <string>

#include "compiler/cuda/printer.h"

namespace fissure::cuda {

/// A driver call failed. The message starts with "cuda: " and the error's name.
class DriverError : public InternalError {
 public:
  DriverError(const std::string& message, bool sticky) : InternalError(message), sticky_(sticky) {}

  /// A kernel has faulted, and every later CUDA call of this process will fail.
  [[nodiscard]] bool sticky() const { return sticky_; }

 private:
  bool sticky_;
};

struct DriverStatus {
  std::string version;            // The newest CUDA that it runs, as in "13.0"; empty without one.
  std::vector<std::string> gpus;  // As in "NVIDIA H200 (sm_90)".
  std::string problem;            // Why there is no GPU to use, and what would mend that.
};

/// Starts the driver, as `device_count` does.
DriverStatus driver_status();

/// 0 without a driver or a GPU. This starts the driver, which does not survive a fork.
int device_count();

DeviceDescription describe(int device);

/// The description, less what would make a launch on this device fail.
DeviceDescription limited_to(DeviceDescription description, int device);

/// A compiled kernel, loaded on one device until its last owner lets go.
class Function;

/// From the bounded cache of this process, the cache on disk, or NVRTC. Thread-safe.
std::shared_ptr<const Function> load(const Source& source, int device);

/// Fills the cache from one NVRTC program, which is much faster than a program each. It leaves the
/// cache on disk alone.
void load_ahead(std::span<const Source> sources, int device);

/// Queues a kernel. `kernel` is the one that `function` was printed from.
void launch(const Function& function, const kernel::Kernel& kernel, const kernel::Launch& launch,
            Place place);

void synchronize(Place place);

/// A zeroed i32 in host memory that kernels on any device can write at the same address, so that
/// the host reads it without waiting for them.
std::shared_ptr<std::int32_t> mapped_flag(int device);

/// Waits for all devices. A flag that was dropped while raised stays so.
bool any_flag_is_raised();

}  // namespace fissure::cuda
