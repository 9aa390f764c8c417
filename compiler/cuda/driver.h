// The CUDA driver's functions, found at run time, and each device's primary context, which is the
// one that torch and the CUDA runtime use too.
#pragma once

#include <cuda.h>

#include <string>

namespace fissure::cuda {

// cuda.h renames some of these to their current versions, here as at each call.
#define FISSURE_DRIVER_FUNCTIONS(X)    \
  X(cuInit)                            \
  X(cuDriverGetVersion)                \
  X(cuGetErrorName)                    \
  X(cuGetErrorString)                  \
  X(cuDeviceGetCount)                  \
  X(cuDeviceGet)                       \
  X(cuDeviceGetName)                   \
  X(cuDeviceGetAttribute)              \
  X(cuDevicePrimaryCtxRetain)          \
  X(cuCtxGetCurrent)                   \
  X(cuCtxPushCurrent)                  \
  X(cuCtxPopCurrent)                   \
  X(cuCtxSynchronize)                  \
  X(cuStreamSynchronize)               \
  X(cuStreamGetCaptureInfo)            \
  X(cuThreadExchangeStreamCaptureMode) \
  X(cuUserObjectCreate)                \
  X(cuGraphRetainUserObject)           \
  X(cuModuleLoadData)                  \
  X(cuModuleUnload)                    \
  X(cuModuleGetFunction)               \
  X(cuEventCreate)                     \
  X(cuEventRecord)                     \
  X(cuEventElapsedTime)                \
  X(cuEventDestroy)                    \
  X(cuMemAlloc)                        \
  X(cuMemFree)                         \
  X(cuMemFreeHost)                     \
  X(cuMemcpyAsync)                     \
  X(cuMemsetD8Async)                   \
  X(cuMemHostAlloc)                    \
  X(cuFuncSetAttribute)                \
  X(cuLaunchKernelEx)

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is being declared.
#define FISSURE_DECLARE(function) decltype(&::function) function = nullptr;
  FISSURE_DRIVER_FUNCTIONS(FISSURE_DECLARE)
#undef FISSURE_DECLARE

  int version = 0;      // As CUDA_VERSION counts; 0 if there is no driver.
  int devices = 0;      // If 0, no function may be called.
  std::string problem;  // Why there is no device.
};

/// Loads and starts the driver on the first call.
const Driver& driver();

/// Throws DriverError unless the result is success.
void check(CUresult result, const char* action);

/// Throws UserError if there is no such device.
CUdevice device_handle(int device);
int attribute(int device, CUdevice_attribute which);
int architecture(int device);

/// Retained on first use, for the life of the process.
CUcontext primary_context(int device);

/// Makes a context current on this thread for a while, at no cost if it is already.
class CurrentContext {
 public:
  explicit CurrentContext(CUcontext context);
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext();

 private:
  bool pushed_ = false;
};

/// Waits for all streams of all contexts that `primary_context` has given out.
void synchronize_all();

}  // namespace fissure::cuda
