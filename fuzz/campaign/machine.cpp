#include "fuzz/campaign/machine.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <fstream>

#include "build_facts.h"
#include "compiler/check.h"
#include "compiler/cuda/nvrtc.h"
#include "fuzz/campaign/messages.h"
#include "fuzz/campaign/process.h"
#include "fuzz/faults/faults.h"

namespace fissure::fuzz {

namespace fs = std::filesystem;

cuda::DriverStatus probe_driver() {
  const auto probe = [] {
    cuda::DriverStatus status = cuda::driver_status();
    status.gpus.insert(status.gpus.begin(), {status.version, status.problem});
    return encode(status.gpus);
  };
  try {
    const auto words = decode<std::vector<std::string>>(compute_apart(probe, 120));
    return {words[0], {words.begin() + 2, words.end()}, words[1]};
  } catch (const InternalError& error) {
    return {.problem = fmt::format("the CUDA driver did not start: {}", error.what())};
  }
}

fs::path loaded_library(std::string_view name) {
  std::vector<fs::path> libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* list) {
        static_cast<std::vector<fs::path>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &libraries);
  const auto found = std::ranges::find_if(
      libraries, [&](const fs::path& path) { return path.filename().string().starts_with(name); });
  return found == libraries.end() ? fs::path() : fs::weakly_canonical(*found);
}

// libtorch does not tell its version, but the Python package around it does.
std::string torch_version() {
  std::ifstream file(loaded_library("libtorch_cpu").parent_path().parent_path() / "version.py");
  for (std::string line; std::getline(file, line);) {
    const std::size_t start = line.find_first_of("'\"") + 1;
    if (line.starts_with("__version__")) return line.substr(start, line.size() - start - 1);
  }
  return "unknown";
}

Rig set_up(Rig rig, std::string_view device, std::optional<double> timeout) {
  // torch.compile may take a minute over the first case of a process.
  rig.timeout = timeout.value_or(rig.is_own_compiler() ? 60 : 300);
  faults::plant(rig.runner.faults);  // Refuses a name that is no fault's.
  std::vector<std::string>& planted = rig.runner.faults;
  std::ranges::sort(planted);
  planted.erase(std::unique(planted.begin(), planted.end()), planted.end());

  const bool wants_gpu = device == "auto" || device == "cuda";
  const cuda::DriverStatus driver = wants_gpu ? probe_driver() : cuda::DriverStatus();
  if (device == "cuda" && driver.gpus.empty())
    refuse("--device cuda needs a GPU: {}", driver.problem);
  if (device == "auto")
    device = !driver.gpus.empty() ? "cuda" : rig.is_own_compiler() ? "sim" : "cpu";

  rig.runner.device = device == "cuda"  ? DeviceKind::Cuda
                      : device == "sim" ? DeviceKind::Simulator
                                        : DeviceKind::Cpu;
  rig.runner.python = python_command();
  rig.gpus = static_cast<int>(driver.gpus.size());
  // Loading this starts no CUDA, and spares each worker a second. If it fails, a worker says why.
  if (rig.gpus > 0 && rig.is_own_compiler()) dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_GLOBAL);
  rig.environment = {.target = rig.runner.target,
                     .device = std::string(device),
                     .faults = planted,
                     .version = kVersion,
                     .commit = kCommit,
                     .torch = torch_version(),
                     .nvrtc = cuda::nvrtc_version(),
                     .driver = rig.gpus > 0 ? driver.version : "",
                     .gpu = rig.gpus > 0 ? driver.gpus[0] : "",
                     .timeout = timeout.value_or(0)};
  if (rig.runner.tensor_bytes != RunnerSettings().tensor_bytes)
    rig.environment.tensor_bytes = rig.runner.tensor_bytes;
  return rig;
}

std::vector<std::string> python_command() {
  if (const char* chosen = std::getenv("FISSURE_PYTHON")) return {chosen};
  // The name under which this program was started, which may be a link in a virtual environment.
  const fs::path beside =
      fs::path(std::bit_cast<const char*>(getauxval(AT_EXECFN))).parent_path() / "python";
  if (fs::is_regular_file(beside)) return {fs::absolute(beside)};
  // In the build folder, the package lies next to the program's own folder.
  std::string packages = fs::path(this_program()).parent_path().parent_path() / "python";
  if (const char* more = std::getenv("PYTHONPATH")) packages += fmt::format(":{}", more);
  return {"env", "PYTHONPATH=" + packages, fs::exists(kPython) ? kPython : "python3"};
}

std::string version_and_commit() { return fmt::format("{} ({})", kVersion, kCommit); }

}  // namespace fissure::fuzz
