// What the harness may learn about a call beyond the public Explanation.
#pragma once

#include <fissure/executable.h>

#include <set>

#include "compiler/cuda/printer.h"

namespace fissure {

/// Plans a call as Executable::explain does, and gives the sources for cuda::load_ahead.
std::vector<cuda::Source> sources_for(Executable& executable, std::span<const Argument> arguments,
                                      Place place);

/// Where an output would lie. The first buffers are the arguments, and the others are new.
struct PlannedOutput {
  int buffer = 0;
  bool is_input = false;  // It is that argument itself.
  DType dtype = DType::F32;
  Dims sizes;
  Dims strides;
  std::int64_t offset = 0;  // From the buffer's first element.
};

/// Plans a call for the simulator, and runs nothing.
std::vector<PlannedOutput> outputs_for(Executable& executable, std::span<const Argument> arguments);

/// What the plans made so far have used, as "kind:which": "scheduler:transpose", "vector:8",
/// "index:64", "update:deferred", "guard-failed:alignment". Each is one of `plan_features()`.
std::set<std::string> features_reached(const Executable& executable);
std::span<const std::string_view> plan_features();

}  // namespace fissure
