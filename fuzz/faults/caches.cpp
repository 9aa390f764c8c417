// Faults in the reuse of plans. Each needs at least two calls to show.
#include <algorithm>

#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

template <Topic kTopic>
void drop_guards(Compilation& /*compilation*/, std::vector<Guard>& guards) {
  std::erase_if(guards, [](const Guard& guard) { return guard.topic == kTopic; });
}

void bake_in_scalars(Compilation& compilation, std::vector<Described>& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    // An integer may be a size, which a guard would follow.
    if (is_floating(compilation.node(compilation.fusion->inputs()[i].value).dtype)) {
      inputs[i].value = inputs[i].value.hint();
    }
  }
}

void keep_the_first_grid(Compilation& /*compilation*/, Scheduled& scheduled) {
  scheduled.blocks = scheduled.blocks.hint();
}

}  // namespace

Group cache_faults() {
  return {
      "caches",
      {{"reuse-ignores-strides", "A plan is reused for other strides.", drop_guards<Topic::Stride>},
       {"reuse-ignores-scalars", "A plan is reused with the first call's floating-point scalars.",
        bake_in_scalars},
       {"reuse-ignores-overlap", "A plan is reused although the inputs now share memory.",
        drop_guards<Topic::Overlap>},
       {"reuse-ignores-alignment", "A plan is reused although its vectors no longer line up.",
        drop_guards<Topic::Alignment>},
       {"reuse-ignores-assumptions",
        "A plan is reused for sizes that break what the index simplifier assumed.",
        drop_guards<Topic::Simplifier>},
       {"stale-launch-shape", "A kernel keeps the number of blocks of its first call.",
        keep_the_first_grid}}};
}

}  // namespace fissure::faults
