// Runs kernels on the host, and is a stricter judge than a GPU.
#pragma once

#include <fissure/options.h>

#include <memory>

#include "compiler/kernel/kernel.h"
#include "compiler/simulator/checks.h"

namespace fissure::simulator {

/// The device during one call of a fusion. A breach of one of the checks in checks.h is thrown as
/// CheckFailed.
class Machine {
 public:
  explicit Machine(const DeviceDescription& device);
  ~Machine();

  /// Reading these bytes is an error until a kernel has written them. All other memory counts as
  /// written.
  void mark_unwritten(kernel::Pointer memory);

  /// The memory was released, or filled by something other than a kernel.
  void forget(kernel::Pointer memory);

  void run(const kernel::Kernel& kernel, const kernel::Launch& launch);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fissure::simulator
