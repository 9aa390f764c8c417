// A CUDA graph replays kernels without calling Fissure, so it has to own what they need.
#pragma once

#include <fissure/context.h>

#include <memory>

namespace fissure::cuda {

/// Lives for one call. It does nothing unless the place's stream is being captured.
class Capture {
 public:
  explicit Capture(Place place);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  /// The graph, and each instance of it, holds copies of these. They are dropped on a thread of the
  /// driver's, which may not call CUDA.
  template <typename... Owners>
  void keep(const Owners&... owners) const {
    if (graph_ != nullptr) attach(std::make_shared<std::tuple<Owners...>>(owners...));
  }

  /// Whether this thread's call is being captured. It may then not wait for a device.
  static bool is_active();

 private:
  void attach(std::shared_ptr<void> owner) const;

  Place place_;
  void* graph_ = nullptr;
  int previous_mode_ = 0;
};

}  // namespace fissure::cuda
