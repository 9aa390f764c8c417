// Kernel IR to CUDA text.
#pragma once

#include <string>

#include "compiler/kernel/kernel.h"

namespace fissure::cuda {

/// One `extern "C"` kernel that includes no header. Its name is the title and a hash of the rest of
/// the text, so equal kernels have equal sources, and distinct sources can be joined into a
/// program.
struct Source {
  std::string name;
  std::string text;
  int dynamic_shared_bytes = 0;  // That it must opt in to, and be launched with.
  int cluster_blocks = 1;
  bool awaits_earlier_kernels = false;  // So it may be launched before they have finished.
};

Source print(const kernel::Kernel& kernel);

}  // namespace fissure::cuda
