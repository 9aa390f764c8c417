// A kernel builder that knows Sizes and Indices. A Size becomes a constant or a parameter, a
// register can be a variable of an Index, and the width of index arithmetic follows from the
// largest value that was computed, whatever tensor or intermediate it belongs to.
#pragma once

#include "compiler/kernel/builder.h"
#include "compiler/schedule/schedule.h"

namespace fissure {

using kernel::kNoReg;
using kernel::Reg;

/// A position that may lie past the end of its axis. There `valid` is false, and nothing is loaded
/// from an address that depends on `index`.
struct Position {
  Index index;
  Reg valid = kNoReg;
};

class Emitter : public kernel::Builder {
 public:
  Emitter(Scheduling& scheduling, std::string title, int block_threads);

  Index thread();
  /// Launches `blocks` blocks, which must be within the device's limit, and gives this one's
  /// number.
  Index launch(Size blocks);
  /// Runs `body` once for each of `count` blocks' worth of work, in a loop if the grid is too
  /// small.
  void for_each_block(Size count, const std::function<void(Index)>& body);
  /// As those two, for clusters of `blocks` blocks. They also give this block's rank in its
  /// cluster.
  Division launch_clusters(Size count, int blocks);
  void for_each_cluster(Size count, int blocks, const std::function<void(Index, Index)>& body);
  /// For `start` in [0, step).
  void for_each(Index start, Size stop, Size step, const std::function<void(Index)>& body);
  [[nodiscard]] bool in_loop() const { return loops_ > 0; }

  Position position(Index index, Size extent);
  /// The register, never above `reach`, lies in [0, extent) where `valid` holds.
  Position position(Reg reg, Reg valid, Size reach, Size extent) {
    return {bind({reg, valid, reach}, extent), valid};
  }
  /// The register's value is known to lie in [0, extent).
  Index bind(Reg reg, Size extent);

  Reg reg(Index index) { return sum(index, false); }
  Reg uniform(Size bits, DType dtype);
  /// Whether the index lies in [0, extent); kNoReg if it always does.
  Reg within(Index index, Size extent);
  /// Whether all positions and Insides that the index depends on are in range.
  Reg predicate_of(Index index);

  /// The kernel's slot for a buffer of the plan, or for kFlagBuffer.
  int global(int buffer);
  /// Adds a buffer to the plan that this kernel writes.
  int scratch(DType dtype, Size elements);
  int shared(DType dtype, std::int64_t elements);

  /// Adds the kernel to those of the segment.
  void deliver(int registers = 0);

  Scheduling& scheduling;

 private:
  struct Binding {
    Reg reg = kNoReg;
    Reg valid = kNoReg;
    Size reach;  // The register's largest value, which is past the extent where it is not valid.
  };
  struct Scalar {
    kernel::Type type;
    Size value;
    enum class Role : std::uint8_t { Value, Multiplier, Shift } role = Role::Value;
    bool operator==(const Scalar&) const = default;
  };

  Index bind(Binding binding, Size extent);
  Reg scalar(Scalar scalar);
  Reg size(Size value);
  Reg sum(Index index, bool in_range);
  Reg atom(const Atom& atom, bool in_range);
  Reg quotient(Reg dividend, Size divisor);
  Size reach_of(Index index);
  void note_reach(Size reach);

  Size blocks_ = 1;
  int loops_ = 0;
  std::unordered_map<const Atom*, Binding> bindings_;
  std::map<std::pair<Reg, Reg>, int> numbers_;  // Of variables, by register and validity.
  std::map<int, int> slots_;
  std::vector<int> buffers_;
  std::vector<Scalar> scalars_;
  std::map<int, Size> reaches_;  // By polynomial, with its largest literal.
};

}  // namespace fissure
