// The reference: one call of a fusion in libtorch eager, op by op and as written. It
// shares no shape logic and no lowering with the compiler, and never writes to the inputs. This
// header is free of libtorch.
#pragma once

#include <fissure/fusion.h>

#include <memory>

#include "oracles/memory.h"

namespace fissure::oracles {

class Reference {
 public:
  /// The fusion and the inputs must outlive it. Throws OutOfResources past `tensor_bytes`, or when
  /// memory runs out. It runs on the CPU, unless it is given a GPU.
  Reference(const Fusion& fusion, const Inputs& inputs, std::int64_t tensor_bytes,
            std::optional<int> gpu = std::nullopt);
  ~Reference();

  /// Why the call is invalid, if it is. Then nothing else may be asked.
  [[nodiscard]] const std::optional<std::string>& objection() const;

  [[nodiscard]] const Dims& sizes(Value value) const;

  /// In row-major order, for an output, the value of an update, or a scalar.
  [[nodiscard]] Bytes elements(Value value) const;

  /// Where eager's tensor lies, for an input, or an output that eager made as a view of one.
  [[nodiscard]] std::optional<View> in_input(Value value) const;

  [[nodiscard]] bool met_bad_index() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The outputs, and then the values of the updates.
std::vector<Value> results_of(const Fusion& fusion);

/// For each node, the last one that reads it: -1 if none does, and past the end if it is `kept`.
std::vector<int> last_uses(const Fusion& fusion, std::span<const Value> kept);

/// For processes that share a machine's cores with each other.
void keep_libtorch_to_one_thread();

}  // namespace fissure::oracles
