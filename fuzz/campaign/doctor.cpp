#include "fuzz/campaign/doctor.h"

#include <fmt/ranges.h>

#include "build_facts.h"
#include "compiler/cuda/nvrtc.h"
#include "fuzz/campaign/log.h"
#include "fuzz/campaign/machine.h"
#include "fuzz/campaign/sandbox.h"

namespace fissure::fuzz {
namespace {

// What goes wrong when a small case is run, or nothing.
std::string trial(const Testbed& base, std::string_view device) {
  constexpr std::string_view kCase = R"(fissure 1
x = input f32[?, ?]
y = sum(x, axes=[1])
output y
call
  x = [5, 70] integers(-4, 4)
end
)";
  try {
    const auto failure = Sandbox(set_up(base, {.device = std::string(device)}))
                             .judge(corpus::parse_case(kCase, "trial"))
                             .failure;
    return failure ? describe(*failure) : "";
  } catch (const Error& error) {
    return error.what();
  }
}

std::string nvrtc_trial() {
  const cuda::Source source{"trial", "extern \"C\" __global__ void trial() {}\n"};
  try {
    cuda::compile({&source, 1});
    return {};
  } catch (const Error& error) {
    return fmt::format("{}\nRun: pip install --force-reinstall 'nvidia-cuda-nvrtc==13.*'",
                       error.what());
  }
}

bool has_program(const std::string& name) {
  try {
    run_program({name, "--version"}, 20);
    return true;
  } catch (const UserError&) {
    return false;
  }
}

}  // namespace

bool doctor(const Testbed& testbed, std::FILE* log_file) {
  Log log(log_file);
  bool works = true;
  const auto show = [&](std::string_view what, const std::string& found,
                        const std::string& problem = {}) {
    log.line(fmt::format("{:19}{}", what, problem.empty() ? found : "BROKEN: " + problem));
    works = works && problem.empty();
  };
  show("Fissure", version_and_commit());
  const std::string torch = torch_version();
  show("libtorch", fmt::format("{}, {}", torch, loaded_library("libtorch_cpu").string()),
       torch.substr(0, torch.find('+')) == kTorchVersion
           ? ""
           : fmt::format("this is torch {0}, and Fissure was built for {1}. Install torch=={1}, or "
                         "build Fissure again.",
                         torch, kTorchVersion));
  show("NVRTC",
       fmt::format("{}, {}", cuda::nvrtc_version(), loaded_library("libnvrtc.so").string()),
       nvrtc_trial());
  show("Simulator", "runs a case", trial(testbed, "sim"));

  const cuda::DriverStatus driver = probe_driver();
  show("Driver", driver.version.empty() ? "none" : "CUDA " + driver.version);
  if (driver.gpus.empty()) {
    show("GPU", "none, so cases run on the simulator: " + driver.problem);
  } else {
    show("GPU", fmt::format("{}; runs a case", fmt::join(driver.gpus, ", ")),
         trial(testbed, "cuda"));
  }
  show("compute-sanitizer", has_program("compute-sanitizer")
                                ? "found"
                                : "not on PATH; only --sanitize needs it, from the CUDA toolkit");
  show("sbatch", has_program("sbatch") ? "found" : "not on PATH; only `fissure submit` needs it");
  return works;
}

}  // namespace fissure::fuzz
