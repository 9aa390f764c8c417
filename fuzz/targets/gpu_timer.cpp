#include "fuzz/targets/gpu_timer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <limits>

#include "compiler/cuda/device.h"
#include "compiler/cuda/driver.h"
#include "compiler/cuda/memory.h"

namespace fissure::fuzz {
namespace {

// A prime, so that no power of two in a shape meets the same data again.
constexpr std::int64_t kPeriod = 1'048'573;

constexpr std::size_t kCopiedBytes = std::size_t{128} << 20;  // More than any L2 cache holds.
constexpr int kMostRuns = 7;
constexpr double kEnoughMicroseconds = 20'000;  // In all, so that a slow call runs less often.

Descriptor open_lock() {
  const char* gpu = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() /
      fmt::format("fissure-timing-{}-{:x}.lock", getuid(),
                  std::hash<std::string_view>()(gpu != nullptr ? gpu : ""));
  return {open(path.c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600),
          path.string() + ": can't open the lock that jobs take turns by"};
}

/// A moment in a stream.
class Event {
 public:
  explicit Event(Place place) {
    cuda::check(cuda::driver().cuEventCreate(&event_, CU_EVENT_DEFAULT), "creating an event");
    cuda::check(cuda::driver().cuEventRecord(event_, static_cast<CUstream>(place.stream)),
                "recording an event");
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { cuda::driver().cuEventDestroy(event_); }

  [[nodiscard]] double microseconds_since(const Event& earlier) const {
    float milliseconds = 0;
    cuda::check(cuda::driver().cuEventElapsedTime(&milliseconds, earlier.event_, event_),
                "reading an event");
    return 1e3 * milliseconds;
  }

 private:
  CUevent event_ = nullptr;
};

}  // namespace

TurnToTime::TurnToTime() : file_(open_lock()) {
  while (flock(file_.number(), LOCK_EX) != 0 && errno == EINTR) continue;
}

std::shared_ptr<void> upload(const corpus::Storage& storage, Place place) {
  corpus::Storage period = storage;
  if (storage.data.kind != corpus::Data::Kind::Values || storage.data.values.size() <= kPeriod)
    period.elements = std::min(storage.elements, kPeriod);
  std::vector<std::byte> start(period.elements * size_of(storage.dtype));
  corpus::fill(period, start.data());
  const std::size_t bytes = storage.elements * size_of(storage.dtype);
  std::shared_ptr<void> memory = cuda::allocate(std::max<std::size_t>(bytes, 1), place.device);
  auto* data = static_cast<std::byte*>(memory.get());
  if (bytes > 0) cuda::copy(data, start.data(), start.size(), place);
  for (std::size_t filled = start.size(); filled < bytes; filled *= 2)
    cuda::copy(data + filled, data, std::min(filled, bytes - filled), place);
  cuda::synchronize(place);
  return memory;
}

Timing time_on_gpu(const std::function<void()>& queue_call, Place place) {
  const cuda::CurrentContext current(cuda::primary_context(place.device));
  const std::shared_ptr<void> scratch = cuda::allocate(2 * kCopiedBytes, place.device);
  const auto copy = [&, data = static_cast<std::byte*>(scratch.get())] {
    cuda::copy(data + kCopiedBytes, data, kCopiedBytes, place);
  };
  const TurnToTime turn;
  queue_call();  // It may allocate.
  Timing best{.microseconds = std::numeric_limits<double>::infinity()};
  double spent = 0;
  for (int run = 0; run < kMostRuns && spent < kEnoughMicroseconds; ++run) {
    // The host queues the whole call while the GPU copies, so none of its time counts.
    copy();
    const Event began(place);
    copy();
    const Event copied(place);
    queue_call();
    const Event ended(place);
    cuda::synchronize(place);
    const double microseconds = ended.microseconds_since(copied);
    best = {std::min(best.microseconds, microseconds),
            std::max(best.copy_rate, 2.0 * kCopiedBytes / copied.microseconds_since(began))};
    spent += run > 0 ? microseconds : 0;
  }
  return best;
}

}  // namespace fissure::fuzz
