#include "compiler/cuda/device.h"

#include <algorithm>
#include <array>

#include "compiler/check.h"
#include "compiler/cuda/driver.h"

namespace fissure::cuda {
namespace {

// Every GPU with clusters runs those of 8 blocks. Those for data centres can opt in to 16, which
// need a GPC of 16 multiprocessors: of eight GPCs with more than 112 in pairs, one has so many.
int largest_cluster(int device) {
  if (attribute(device, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) == 0) return 1;
  const bool has_large_gpc = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) > 112;
  return has_large_gpc && architecture(device) < 110 ? 16 : 8;
}

}  // namespace

int device_count() { return driver().devices; }

DriverStatus driver_status() {
  const Driver& api = driver();
  DriverStatus status{.problem = api.problem};
  if (api.version != 0) {
    status.version = fmt::format("{}.{}", api.version / 1000, api.version % 1000 / 10);
  }
  for (int device = 0; device < api.devices; ++device) {
    std::array<char, 256> name{};
    check(api.cuDeviceGetName(name.data(), name.size(), device_handle(device)), "naming a device");
    status.gpus.push_back(fmt::format("{} (sm_{})", name.data(), architecture(device)));
  }
  return status;
}

DeviceDescription describe(int device) {
  return {.multiprocessors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .threads_per_multiprocessor =
              attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
          .block_threads = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          .shared_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
          .grid_blocks = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
          .opt_in_shared_bytes =
              attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
          .cluster_blocks = largest_cluster(device),
          .cache_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)};
}

DeviceDescription limited_to(DeviceDescription description, int device) {
  const DeviceDescription real = describe(device);
  for (const auto field :
       {&DeviceDescription::multiprocessors, &DeviceDescription::threads_per_multiprocessor,
        &DeviceDescription::opt_in_shared_bytes, &DeviceDescription::cluster_blocks}) {
    description.*field = std::min(description.*field, real.*field);
  }
  return description;
}

void synchronize(Place place) {
  const CurrentContext current(primary_context(place.device));
  check(driver().cuStreamSynchronize(static_cast<CUstream>(place.stream)), "waiting for a stream");
}

}  // namespace fissure::cuda
