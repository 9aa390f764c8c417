#include "fuzz/campaign/machine.h"

#include <ATen/Version.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <filesystem>
#include <fstream>

#include "build_facts.h"
#include "compiler/check.h"
#include "compiler/cuda/nvrtc.h"
#include "fuzz/campaign/inspector.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/sandbox.h"
#include "fuzz/faults/faults.h"
#include "fuzz/process/fork_server.h"
#include "fuzz/process/process.h"
#include "reports/phrases.h"

namespace fissure::fuzz {

namespace fs = std::filesystem;

namespace {

// Both the build folder and a wheel have it by this program.
fs::path package_folder() {
  const fs::path above = fs::path(this_program()).parent_path().parent_path();
  return fs::exists(above / "python/fissure") ? above / "python/fissure" : above;
}

std::string own_interpreter() {
  if (const char* chosen = std::getenv("FISSURE_PYTHON")) return chosen;
  // The name under which this program was started, which may be a link in a virtual environment.
  const fs::path beside =
      fs::path(std::bit_cast<const char*>(getauxval(AT_EXECFN))).parent_path() / "python";
  if (fs::is_regular_file(beside)) return fs::absolute(beside);
  return fs::exists(kPython) ? kPython : "python3";
}

// A link is not followed: an interpreter finds its virtual environment by the name it is given.
std::string foreign_interpreter(const fs::path& given) {
  if (fs::is_directory(given)) return fs::absolute(given / "bin/python");
  return given.has_parent_path() ? fs::absolute(given) : given;
}

// Whether this machine was meant to run on a GPU, whatever its driver then says.
bool expects_gpu() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr)
    return *visible != '\0' && *visible != '-' && visible != std::string_view("NoDevFiles");
  std::error_code ignored;
  // A job on a node with GPUs may have been given none, and then can't open them.
  return std::ranges::any_of(fs::directory_iterator("/dev", ignored), [](const fs::path& file) {
    const std::string name = file.filename();
    return name.starts_with("nvidia") && std::isdigit(name[6]) != 0 &&
           std::ifstream(file).is_open();
  });
}

std::string choose_device(const std::string& wanted, const cuda::DriverStatus& driver, bool own) {
  if (wanted == "sim" && !own) refuse("only the target fissure has a simulator; use --device cpu");
  if (wanted == "cuda" && driver.gpus.empty())
    refuse("--device cuda needs a GPU: {}", driver.problem);
  if (wanted != "auto") return wanted;
  if (!driver.gpus.empty()) return "cuda";
  const char* without = own ? "sim" : "cpu";
  if (expects_gpu()) {
    refuse("this machine should have a GPU, but {}. To do without it, give --device {}",
           driver.problem, without);
  }
  return without;
}

void point_out_activated_environment(const TargetFacts& target, Log& log) {
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const char* activated = std::getenv(variable);
    if (activated == nullptr || *activated == '\0') continue;
    if (std::error_code missing; !fs::equivalent(activated, target.prefix, missing)) {
      log.line(fmt::format(
          "Note: {} is activated, but the target runs in {}. To test the former, give --python {}",
          activated, target.prefix, reports::shell_word(std::string(activated) + "/bin/python")));
    }
    return;
  }
}

void meet_target(Testbed& testbed, const MachineOptions& options, Log& log) {
  Testbed impatient = testbed;
  impatient.on_wait = [&, start = now()] {
    log.status([&] {
      return fmt::format("{}  starting {}", reports::duration(now() - start),
                         testbed.runner.target);
    });
  };
  Sandbox sandbox(impatient);
  const TargetFacts target = sandbox.facts();
  testbed.environment.compiler = Inspector(sandbox).name();
  testbed.generator = target.generator;
  testbed.batch_size = target.batch_size;
  testbed.timeout = options.timeout.value_or(target.timeout);
  testbed.environment.versions = target.versions;
  if (!testbed.is_own_compiler() && options.python.empty())
    point_out_activated_environment(target, log);
}

}  // namespace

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
  return kTorchVersion;
}

Testbed set_up(Testbed testbed, const MachineOptions& options, std::FILE* log_file) {
  faults::plant(testbed.runner.faults);  // Refuses a name that is no fault's.
  std::vector<std::string>& planted = testbed.runner.faults;
  std::ranges::sort(planted);
  planted.erase(std::unique(planted.begin(), planted.end()), planted.end());

  const bool wants_gpu = options.device == "auto" || options.device == "cuda";
  const cuda::DriverStatus driver = wants_gpu ? probe_driver() : cuda::DriverStatus();
  // The back end runs tensors of the CPU on the simulator.
  const bool is_back_end = testbed.runner.target == kBackEnd;
  const std::string device =
      choose_device(is_back_end && options.device == "sim" ? "cpu" : options.device, driver,
                    testbed.is_own_compiler());
  testbed.runner.device = device == "cuda"  ? DeviceKind::Cuda
                          : device == "sim" ? DeviceKind::Simulator
                                            : DeviceKind::Cpu;
  const bool is_foreign = !options.python.empty();
  const Interpreter python{is_foreign ? foreign_interpreter(options.python) : own_interpreter(),
                           package_folder(), is_foreign};
  if (!testbed.is_own_compiler()) {
    testbed.runner.server = std::make_shared<ForkServer>(python, testbed.runner.target, device);
  } else if (is_foreign) {
    refuse("--python is for another compiler; name that with --target");
  }
  std::shared_ptr<const ForkServer> peer;
  if (!options.peer.empty() && device != "sim")
    peer = std::make_shared<ForkServer>(python, options.peer, device);
  // A case file may name another, which each process then has to start for itself.
  testbed.runner.server_of_peer = [=](const std::string& name) {
    return name == options.peer ? peer : std::make_shared<const ForkServer>(python, name, device);
  };
  testbed.gpus = static_cast<int>(driver.gpus.size());
  // Loading this starts no CUDA, and spares each worker a second. If it fails, a worker says why.
  if (testbed.gpus > 0 && testbed.is_own_compiler())
    dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_GLOBAL);
  testbed.environment = {.target = testbed.runner.target,
                         .device = device,
                         .faults = planted,
                         .version = kVersion,
                         .commit = kCommit,
                         .torch = torch_version(),
                         .nvrtc = cuda::nvrtc_version(),
                         .driver = testbed.gpus > 0 ? driver.version : "",
                         .gpu = testbed.gpus > 0 ? driver.gpus[0] : "",
                         .vectors = device == "cpu" && !is_back_end && !testbed.is_own_compiler()
                                        ? at::get_cpu_capability()
                                        : "",
                         .timeout = options.timeout.value_or(0),
                         .python = is_foreign ? python.program : ""};
  const std::string& target = testbed.runner.target;
  if (const std::string module = target.substr(0, target.find_first_of(".:"));
      module != target && (fs::is_regular_file(module + ".py") || fs::is_directory(module))) {
    testbed.environment.folder = fs::current_path();
  }
  if (testbed.runner.tensor_bytes != RunnerSettings().tensor_bytes)
    testbed.environment.tensor_bytes = testbed.runner.tensor_bytes;
  Log log(log_file);
  meet_target(testbed, options, log);
  return testbed;
}

std::vector<std::string> python_command() {
  // Installed, the package is found anyway, and its neighbours must keep their place in the path.
  const fs::path packages = package_folder().parent_path();
  if (packages.filename() != "python") return {own_interpreter()};
  const char* more = std::getenv("PYTHONPATH");
  return {"env",
          fmt::format("PYTHONPATH={}{}", packages.string(),
                      more != nullptr ? fmt::format(":{}", more) : ""),
          own_interpreter()};
}

std::string version_and_commit() { return fmt::format("{} ({})", kVersion, kCommit); }

}  // namespace fissure::fuzz
