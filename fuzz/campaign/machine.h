// What this machine has, found out without starting CUDA in this process, and the Rig that follows
// from it.
#pragma once

#include <filesystem>

#include "compiler/cuda/device.h"
#include "fuzz/campaign/rig.h"

namespace fissure::fuzz {

/// `device` is "auto", "cuda", "sim" or "cpu", and overrides the rig's. Throws UserError if that or
/// a fault is not to be had.
Rig set_up(Rig rig, std::string_view device, std::optional<double> timeout = {});

cuda::DriverStatus probe_driver();

/// Where the loader found the library whose file name starts so.
std::filesystem::path loaded_library(std::string_view name);

/// Of the libtorch that is loaded, or "unknown".
std::string torch_version();

/// The command that starts an interpreter which can import `fissure`.
std::vector<std::string> python_command();

std::string version_and_commit();

}  // namespace fissure::fuzz
