#include "compiler/cuda/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "compiler/check.h"
#include "compiler/cuda/device.h"

namespace fissure::cuda {
namespace {

std::string describe(const Driver& api, CUresult result, std::string_view separator) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (api.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      api.cuGetErrorString(result, &meaning) != CUDA_SUCCESS) {
    return fmt::format("error {}", static_cast<int>(result));
  }
  return fmt::format("{}{}{}", name, separator, meaning);
}

Driver start_driver() {
  Driver api;
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) {
    api.problem = fmt::format("the NVIDIA driver is not installed ({})", dlerror());
    return api;
  }
  bool complete = true;
#define FISSURE_QUOTE(symbol) #symbol
#define FISSURE_FIND(function)                                                           \
  api.function =                                                                         \
      reinterpret_cast<decltype(api.function)>(dlsym(library, FISSURE_QUOTE(function))); \
  complete = complete && api.function != nullptr;
  FISSURE_DRIVER_FUNCTIONS(FISSURE_FIND)
#undef FISSURE_FIND
#undef FISSURE_QUOTE

  if (complete) api.cuDriverGetVersion(&api.version);
  if (api.version / 1000 < CUDA_VERSION / 1000) {
    api.problem = fmt::format("the NVIDIA driver is too old: install one for CUDA {} or later",
                              CUDA_VERSION / 1000);
    return api;
  }
  CUresult result = api.cuInit(0);
  if (result == CUDA_SUCCESS) result = api.cuDeviceGetCount(&api.devices);
  if (result == CUDA_SUCCESS && api.devices == 0) result = CUDA_ERROR_NO_DEVICE;
  if (result != CUDA_SUCCESS) {
    api.problem = fmt::format("the NVIDIA driver says {}; see nvidia-smi and CUDA_VISIBLE_DEVICES",
                              describe(api, result, ", "));
  }
  return api;
}

// The errors after which cuda.h says that the process must be started anew.
bool is_sticky(CUresult result) {
  constexpr CUresult kSticky[] = {CUDA_ERROR_ILLEGAL_ADDRESS,
                                  CUDA_ERROR_LAUNCH_TIMEOUT,
                                  CUDA_ERROR_ASSERT,
                                  CUDA_ERROR_HARDWARE_STACK_ERROR,
                                  CUDA_ERROR_ILLEGAL_INSTRUCTION,
                                  CUDA_ERROR_MISALIGNED_ADDRESS,
                                  CUDA_ERROR_INVALID_ADDRESS_SPACE,
                                  CUDA_ERROR_INVALID_PC,
                                  CUDA_ERROR_LAUNCH_FAILED,
                                  CUDA_ERROR_ECC_UNCORRECTABLE,
                                  CUDA_ERROR_CONTAINED,
                                  CUDA_ERROR_TENSOR_MEMORY_LEAK,
                                  CUDA_ERROR_MPS_CLIENT_TERMINATED,
                                  CUDA_ERROR_EXTERNAL_DEVICE};
  return std::ranges::find(kSticky, result) != std::end(kSticky);
}

struct Contexts {
  std::mutex mutex;
  std::map<int, CUcontext> by_device;
};

Contexts& contexts() {
  static Contexts all;
  return all;
}

}  // namespace

const Driver& driver() {
  static const Driver api = start_driver();
  return api;
}

void check(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) [[likely]] {
    return;
  }
  throw DriverError(fmt::format("cuda: {}, while {}", describe(driver(), result, "\n"), action),
                    is_sticky(result));
}

CUdevice device_handle(int device) {
  if (driver().devices == 0) refuse("there is no GPU: {}", driver().problem);
  if (device < 0 || device >= driver().devices) {
    refuse("there is no GPU {}; they are numbered from 0 to {}", device, driver().devices - 1);
  }
  CUdevice handle = 0;
  check(driver().cuDeviceGet(&handle, device), "opening a device");
  return handle;
}

int attribute(int device, CUdevice_attribute which) {
  const CUdevice handle = device_handle(device);
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, handle), "asking about a device");
  return value;
}

int architecture(int device) {
  return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

CUcontext primary_context(int device) {
  const std::scoped_lock lock(contexts().mutex);
  auto& retained = contexts().by_device;
  if (const auto found = retained.find(device); found != retained.end()) return found->second;
  const CUdevice handle = device_handle(device);
  CUcontext context = nullptr;
  check(driver().cuDevicePrimaryCtxRetain(&context, handle), "making a context");
  return retained[device] = context;
}

CurrentContext::CurrentContext(CUcontext context) {
  CUcontext current = nullptr;
  check(driver().cuCtxGetCurrent(&current), "asking for the current context");
  if (current == context) return;
  check(driver().cuCtxPushCurrent(context), "making a context current");
  pushed_ = true;
}

CurrentContext::~CurrentContext() {
  CUcontext popped = nullptr;
  if (pushed_) driver().cuCtxPopCurrent(&popped);
}

void synchronize_all() {
  std::unique_lock lock(contexts().mutex);
  const std::map<int, CUcontext> retained = contexts().by_device;
  lock.unlock();
  for (const auto& [device, context] : retained) {
    const CurrentContext current(context);
    check(driver().cuCtxSynchronize(), "waiting for a device");
  }
}

}  // namespace fissure::cuda
