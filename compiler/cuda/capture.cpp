#include "compiler/cuda/capture.h"

#include "compiler/cuda/driver.h"

namespace fissure::cuda {
namespace {

thread_local bool capturing = false;

int exchange_mode(int mode) {
  auto exchanged = static_cast<CUstreamCaptureMode>(mode);
  driver().cuThreadExchangeStreamCaptureMode(&exchanged);
  return exchanged;
}

}  // namespace

Capture::Capture(Place place) : place_(place) {
  // The default stream can't be captured.
  if (place.device == Place::kSimulator || place.stream == nullptr) return;
  const CurrentContext current(primary_context(place.device));
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  check(driver().cuStreamGetCaptureInfo(static_cast<CUstream>(place.stream), &status, nullptr,
                                        &graph, nullptr, nullptr, nullptr),
        "asking about a stream");
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return;
  graph_ = graph;
  capturing = true;
  // A first call loads its kernels and maps its flag, neither of which is part of the graph.
  previous_mode_ = exchange_mode(CU_STREAM_CAPTURE_MODE_RELAXED);
}

Capture::~Capture() {
  if (graph_ == nullptr) return;
  exchange_mode(previous_mode_);
  capturing = false;
}

bool Capture::is_active() { return capturing; }

void Capture::attach(std::shared_ptr<void> owner) const {
  using Held = std::shared_ptr<void>;
  const CurrentContext current(primary_context(place_.device));
  CUuserObject object = nullptr;
  check(
      driver().cuUserObjectCreate(
          &object, new Held(std::move(owner)), [](void* held) { delete static_cast<Held*>(held); },
          1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC),
      "making an object for a graph");
  check(driver().cuGraphRetainUserObject(static_cast<CUgraph>(graph_), object, 1,
                                         CU_GRAPH_USER_OBJECT_MOVE),
        "giving an object to a graph");
}

}  // namespace fissure::cuda
