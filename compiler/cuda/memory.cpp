#include "compiler/cuda/memory.h"

#include <algorithm>
#include <bit>

#include "compiler/cuda/device.h"
#include "compiler/cuda/retired.h"

namespace fissure::cuda {
namespace {

CUdeviceptr address(const void* memory) { return std::bit_cast<CUdeviceptr>(memory); }

// Errors are dropped: after a fault, or during exit, the memory goes with the process.
template <typename Free>
std::shared_ptr<void> owner(void* memory, CUcontext context, Free free) {
  return {memory, [context, free](void* dropped) {
            if (driver().cuCtxPushCurrent(context) != CUDA_SUCCESS) return;
            driver().cuCtxSynchronize();
            free(dropped);
            CUcontext popped = nullptr;
            driver().cuCtxPopCurrent(&popped);
          }};
}

constexpr std::size_t kFlagsPerPage = 1024;

/// Mapping memory takes about a millisecond, so flags are cut from pages and used again.
struct FlagPool {
  std::mutex mutex;
  std::vector<std::shared_ptr<void>> pages;
  std::vector<std::int32_t*> vacant;
  Retired<std::int32_t*> retired;
};

FlagPool& flag_pool() {
  static FlagPool& pool = *new FlagPool;  // Flags may be dropped during exit.
  return pool;
}

}  // namespace

std::shared_ptr<void> allocate(std::size_t bytes, int device) {
  CUcontext context = primary_context(device);
  const CurrentContext current(context);
  CUdeviceptr memory = 0;
  check(driver().cuMemAlloc(&memory, std::max<std::size_t>(bytes, 1)), "allocating device memory");
  return owner(std::bit_cast<void*>(memory), context,
               [](void* dropped) { driver().cuMemFree(address(dropped)); });
}

std::shared_ptr<void> allocate_pinned(std::size_t bytes, int device) {
  CUcontext context = primary_context(device);
  const CurrentContext current(context);
  void* memory = nullptr;
  check(driver().cuMemHostAlloc(&memory, std::max<std::size_t>(bytes, 1),
                                CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP),
        "allocating pinned memory");
  return owner(memory, context, driver().cuMemFreeHost);
}

void copy(void* to, const void* from, std::size_t bytes, Place place) {
  if (bytes == 0) return;
  const CurrentContext current(primary_context(place.device));
  check(driver().cuMemcpyAsync(address(to), address(from), bytes,
                               static_cast<CUstream>(place.stream)),
        "copying memory");
}

void fill(void* to, std::uint8_t byte, std::size_t bytes, Place place) {
  if (bytes == 0) return;
  const CurrentContext current(primary_context(place.device));
  check(driver().cuMemsetD8Async(address(to), byte, bytes, static_cast<CUstream>(place.stream)),
        "filling memory");
}

std::shared_ptr<std::int32_t> mapped_flag(int device) {
  FlagPool& pool = flag_pool();
  const std::scoped_lock lock(pool.mutex);
  if (pool.vacant.empty()) {
    pool.vacant = pool.retired.reclaim(kFlagsPerPage / 2);
    std::erase_if(pool.vacant, [](const std::int32_t* flag) { return *flag != 0; });
  }
  if (pool.vacant.empty()) {
    pool.pages.push_back(allocate_pinned(kFlagsPerPage * sizeof(std::int32_t), device));
    auto* page = static_cast<std::int32_t*>(pool.pages.back().get());
    std::fill_n(page, kFlagsPerPage, 0);
    for (std::size_t i = 0; i < kFlagsPerPage; ++i) pool.vacant.push_back(page + i);
  }
  std::int32_t* flag = pool.vacant.back();
  pool.vacant.pop_back();
  return {flag, [](std::int32_t* dropped) { flag_pool().retired.add(dropped); }};
}

bool any_flag_is_raised() {
  try {
    synchronize_all();
  } catch (const DriverError&) {
    return false;  // After a fault, or a reset of the device, the pages may be gone.
  }
  FlagPool& pool = flag_pool();
  const std::scoped_lock lock(pool.mutex);
  return std::ranges::any_of(pool.pages, [](const std::shared_ptr<void>& page) {
    const std::span flags(static_cast<const std::int32_t*>(page.get()), kFlagsPerPage);
    return std::ranges::count(flags, 0) < kFlagsPerPage;
  });
}

}  // namespace fissure::cuda
