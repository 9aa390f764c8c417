// How a fault is written: as one function that changes one stage's product. It may look at all that
// the compiler has made so far, and does nothing unless its trigger is met.
#pragma once

#include "compiler/hook.h"
#include "compiler/schedule/schedule.h"
#include "fuzz/faults/faults.h"

namespace fissure::faults {

/// What the hook has seen of the planning on this thread. Later members are set by later stages.
/// Beside a Returned, it is not that call's.
struct Compilation {
  const Fusion* fusion = nullptr;
  std::vector<Described> inputs;
  std::vector<Resolved> resolved;
  Planning* planning = nullptr;
  const Graph* graph = nullptr;
  const Segmentation* segmentation = nullptr;
  const Segment* segment = nullptr;
  const std::vector<Buffer>* buffers = nullptr;
  int segment_buffers = 0;  // Those from here on were added by the segment's scheduler.
  const Body* body = nullptr;

  /// Pairs of a Size that is zero to the scheduler, and what the kernel gets in its place.
  std::vector<std::pair<Size, Size>> hidden;

  [[nodiscard]] const Node& node(Value value) const { return (*fusion)[value]; }
  [[nodiscard]] const Sizes& shape(Value value) const { return resolved[value.id].shape; }
};

template <typename Product>
using Change = void (*)(Compilation& compilation, Product& product);

struct Planted {
  std::string_view name;
  std::string_view summary;
  std::variant<Change<std::vector<Described>>, Change<std::vector<Resolved>>, Change<Aliases>,
               Change<Graph>, Change<UpdateHazard>, Change<Segmentation>, Change<Body>,
               Change<SchedulerChoice>, Change<MergedKernel>, Change<Scheduled>,
               Change<std::vector<Guard>>, Change<Returned>>
      change;
};

struct Group {
  std::string_view name;
  std::vector<Planted> faults;
};

Group update_faults();
Group layout_faults();
Group vector_faults();
Group resize_faults();
Group index_faults();
Group broadcast_faults();
Group cache_faults();
Group limit_faults();
Group reduction_faults();
Group cooperation_faults();
Group segment_faults();
Group type_faults();
Group lookup_faults();
Group random_faults();
Group accumulation_faults();
Group format_faults();

}  // namespace fissure::faults
