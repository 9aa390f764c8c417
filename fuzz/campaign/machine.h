// What this machine has, found out without starting CUDA in this process, and the Testbed that
// follows from it.
#pragma once

#include <cstdio>
#include <filesystem>

#include "compiler/cuda/device.h"
#include "fuzz/campaign/testbed.h"

namespace fissure::fuzz {

/// The target that is torch.compile with Fissure's own back end.
inline constexpr std::string_view kBackEnd = "backend";

struct MachineOptions {
  std::string device = "auto";  // Or "cuda", "sim" or "cpu". It overrides the testbed's.
  std::optional<double> timeout;
  std::filesystem::path python;  // For the target, if not Fissure's own.
  std::string peer;              // A target that cases will be timed against.
};

/// Starts the target, and narrows the generator to what it supports. Throws UserError if the
/// target, the device or a fault is not to be had.
Testbed set_up(Testbed testbed, const MachineOptions& options, std::FILE* log = stderr);

cuda::DriverStatus probe_driver();

/// Where the loader found the library whose file name starts so.
std::filesystem::path loaded_library(std::string_view name);

/// Of the libtorch that is loaded, or if that does not tell, of the one that this was built for.
std::string torch_version();

/// The command that starts an interpreter which can import `fissure`.
std::vector<std::string> python_command();

std::string version_and_commit();

}  // namespace fissure::fuzz
