// A hook sees each stage's product, and may change it. Planted faults are built on it, so that the
// compiler holds no code for them. Several threads may call one hook.
#pragma once

#include <fissure/context.h>
#include <fissure/fusion.h>

#include <variant>

namespace fissure {

namespace kernel {
struct Launch;
}
struct Aliases;
struct Body;
struct Described;
struct Graph;
struct Guard;
struct Planning;
struct Resolved;
struct Scheduled;
struct Segment;
struct Segmentation;

/// What a planning starts from.
struct Request {
  const Fusion& fusion;
  Planning& planning;
};

/// Why an update can't be written in place (see segment/hazards.h), or nothing.
struct UpdateHazard {
  std::string_view reason;
};

/// A scheduler has taken the segment, and has yet to make its kernels.
struct SchedulerChoice {
  std::string_view scheduler;
};

/// A kernel that was made of several.
struct MergedKernel {
  Scheduled& scheduled;
};

/// What a call gives back.
struct Returned {
  std::span<const Argument> arguments;
  std::vector<Result>& results;
};

/// In the order of their making. Those from Segment to Scheduled come for each segment, and the
/// last two at every call.
using StageProduct =
    std::variant<Request*, std::vector<Described>*, std::vector<Resolved>*, Aliases*, Graph*,
                 UpdateHazard*, Segmentation*, const Segment*, Body*, SchedulerChoice*, Scheduled*,
                 MergedKernel*, std::vector<Guard>*, kernel::Launch*, Returned*>;

class Hook {
 public:
  virtual ~Hook() = default;

  virtual void on_product(StageProduct /*product*/) {}

  template <typename Product>
  void show(Product&& product) {
    on_product(&product);
  }
};

/// Calls `first` and then `second` at each stage. Either may be null.
std::shared_ptr<Hook> chain(std::shared_ptr<Hook> first, std::shared_ptr<Hook> second);

}  // namespace fissure
