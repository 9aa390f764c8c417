#include "fuzz/campaign/testbed.h"

#include <cstdlib>
#include <sstream>

namespace fissure::fuzz {

Testbed Testbed::for_job(int job) const {
  Testbed testbed = *this;
  if (gpus > 0) testbed.gpu = (gpu + job) % gpus;
  return testbed;
}

std::unique_ptr<Runner> Testbed::start() const {
  if (gpus > 1) {
    std::string device = std::to_string(gpu);
    if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
      std::istringstream list(visible);
      for (int i = 0; i <= gpu; ++i) std::getline(list, device, ',');
    }
    setenv("CUDA_VISIBLE_DEVICES", device.c_str(), 1);
  }
  // Kernels of random cases are never needed again, and would crowd the user's own out.
  setenv("FISSURE_CACHE_DIR", "", 1);
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  RunnerSettings settings = runner;
  settings.timeout = timeout;
  return make_runner(settings);
}

}  // namespace fissure::fuzz
