// Sees each stage's product, in the order below, and may change it. Planted faults are built on
// it, so that the compiler holds no code for them. Several threads may call one hook.
#pragma once

#include <fissure/context.h>

#include "compiler/schedule/schedule.h"

namespace fissure {

class Hook {
 public:
  virtual ~Hook() = default;

  /// Before anything else of a planning. The arguments' memory may not be read.
  virtual void on_begin(const Fusion& /*fusion*/, std::span<const Argument> /*arguments*/) {}
  virtual void on_inputs(const Fusion& /*fusion*/, std::vector<Described>& /*inputs*/) {}
  virtual void on_shapes(const Fusion& /*fusion*/, std::vector<Resolved>& /*resolved*/) {}
  virtual void on_aliases(const Fusion& /*fusion*/, Aliases& /*aliases*/) {}
  virtual void on_graph(Planning& /*planning*/, const Fusion& /*fusion*/, Graph& /*graph*/) {}
  /// Once per update: why it can't be written in place (see segment/hazards.h), or nothing.
  virtual void on_hazard(std::string_view& /*hazard*/) {}
  virtual void on_segments(Planning& /*planning*/, const Fusion& /*fusion*/, Graph& /*graph*/,
                           Segmentation& /*segmentation*/) {}
  virtual void on_body(Planning& /*planning*/, const Segment& /*segment*/, Body& /*body*/,
                       std::vector<Buffer>& /*buffers*/) {}
  /// When a scheduler takes a segment, before it makes its kernels.
  virtual void on_scheduler(std::string_view /*name*/, const Fusion& /*fusion*/,
                            const Graph& /*graph*/, const Segment& /*segment*/) {}
  virtual void on_kernel(const Body& /*body*/, Scheduled& /*scheduled*/) {}
  virtual void on_guards(std::vector<Guard>& /*guards*/) {}

  /// At every call, once a kernel's arguments are bound.
  virtual void on_launch(const kernel::Kernel& /*kernel*/, kernel::Launch& /*launch*/) {}
  /// At every call, last.
  virtual void on_results(std::span<const Argument> /*arguments*/,
                          std::vector<Result>& /*results*/) {}
};

/// Calls `first` and then `second` at each stage. Either may be null.
std::shared_ptr<Hook> chain(std::shared_ptr<Hook> first, std::shared_ptr<Hook> second);

}  // namespace fissure
