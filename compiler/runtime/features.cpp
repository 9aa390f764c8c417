#include "compiler/runtime/inspect.h"

namespace fissure {

std::span<const std::string_view> plan_features() {
  // clang-format off
  static constexpr std::string_view kFeatures[] = {
      "cut:cost", "cut:evaluations", "cut:index", "cut:length", "grid:loop",
      "guard-failed:alignment", "guard-failed:cost", "guard-failed:index-width",
      "guard-failed:overlap", "guard-failed:simplifier", "guard-failed:size", "guard-failed:stride",
      "index:32", "index:64", "index:magic-division", "launch:grid-barrier", "launch:side-by-side",
      "output:input", "output:view", "pointwise:rows", "pointwise:tail", "reduction:across-warps",
      "reduction:async-copy", "reduction:cluster", "reduction:interleaved",
      "reduction:online-softmax", "reduction:peeled", "reduction:persistent", "reduction:pipelined",
      "reduction:prefetch", "reduction:shared-rows", "reduction:split", "reduction:streamed",
      "reduction:transient", "reduction:welford", "scan:across-warps", "scan:split",
      "scheduler:inner-outer", "scheduler:library", "scheduler:pointwise",
      "scheduler:reduction-inner", "scheduler:reduction-outer", "scheduler:scan-inner",
      "scheduler:scan-outer", "scheduler:scatter", "scheduler:transpose", "segment:merged",
      "segment:several-kernels", "transpose:split-axes", "unroll:halves", "unroll:reduction",
      "update:deferred", "update:direct", "vector:1", "vector:2", "vector:4", "vector:8",
  };
  // clang-format on
  return kFeatures;
}

}  // namespace fissure
