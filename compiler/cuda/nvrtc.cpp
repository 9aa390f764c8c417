#include "compiler/cuda/nvrtc.h"

#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <unordered_set>

#include "compiler/check.h"

namespace fissure::cuda {
namespace {

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail(fmt::format("nvrtc: {}", nvrtcGetErrorString(result)));
}

struct Destroy {
  void operator()(nvrtcProgram program) const { nvrtcDestroyProgram(&program); }
};

template <typename GetSize, typename Get>
std::string fetch(nvrtcProgram program, GetSize get_size, Get get) {
  std::size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get(program, bytes.data()));
  return bytes;
}

struct Target {
  int architecture = 0;
  bool is_virtual = false;
};

// The architecture itself if NVRTC knows it, and else the nearest older one, as PTX.
Target target_for(int architecture) {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  const auto newer = std::ranges::upper_bound(known, architecture);
  if (newer == known.begin()) {
    refuse("the GPU is an sm_{}, and NVRTC {} needs at least an sm_{}", architecture,
           nvrtc_version(), known.front());
  }
  return {*(newer - 1), *(newer - 1) != architecture};
}

// The defaults are what the numeric contract asks for: FMA, exact division and subnormals.
// With a cache of its own, NVRTC would start the driver, and keep every batch on disk.
std::vector<std::string> options_for(Target target) {
  return {fmt::format("--gpu-architecture={}_{}", target.is_virtual ? "compute" : "sm",
                      target.architecture),
          "--minimal", "--no-cache", "--disable-warnings"};
}

}  // namespace

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  return fmt::format("{}.{}", major, minor);
}

std::string compiler_identity(int architecture) {
  return fmt::format("NVRTC {} {}", nvrtc_version(),
                     fmt::join(options_for(target_for(architecture)), " "));
}

std::string compile(std::span<const Source> sources, int architecture) {
  std::string text;
  std::unordered_set<std::string_view> names;
  for (const Source& source : sources) {
    if (names.insert(source.name).second) text += source.text;
  }
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, text.c_str(), "fissure.cu", 0, nullptr, nullptr));
  const std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, Destroy> owner(program);

  const Target target = target_for(architecture);
  const std::vector<std::string> options = options_for(target);
  std::vector<const char*> arguments(options.size());
  std::ranges::transform(options, arguments.begin(), &std::string::c_str);
  if (const nvrtcResult result = nvrtcCompileProgram(program, arguments.size(), arguments.data());
      result != NVRTC_SUCCESS) {
    fail("nvrtc: a kernel does not compile",
         fmt::format("{}\n{}", nvrtcGetErrorString(result),
                     fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str()));
  }
  return target.is_virtual ? fetch(program, nvrtcGetPTXSize, nvrtcGetPTX)
                           : fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
}

}  // namespace fissure::cuda
