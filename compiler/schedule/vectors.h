// Vector accesses are found, not planned: whatever elements one thread moves at one time are sorted
// by address, and aligned runs of neighbours become one access. So a flip, a slice or two
// interleaved reads vectorize exactly when their addresses allow it, and alignment is guarded for
// each address.
#pragma once

#include <map>

#include "compiler/schedule/emitter.h"

namespace fissure {

class ElementSet {
 public:
  struct Element {
    int buffer = 0;
    Index address;
    Reg reg = kNoReg;
  };

  /// The element at that place, which is added if it is new.
  Element& at(int buffer, Index address);

  /// Calls `visit` on runs that cover the set, each as long as it may be.
  void for_each_run(const Scheduling& scheduling,
                    const std::function<void(std::span<Element* const>)>& visit);

  /// Where the run may be loaded, in a strip that is `valid`.
  static Reg predicate_of(Emitter& emitter, const Element& first, Reg valid);

  /// Sets each element's register. `valid` also applies to a buffer that the kernel writes.
  void load(Emitter& emitter, Reg valid);
  void store(Emitter& emitter, Reg valid, kernel::Access access = kernel::Access::Plain,
             Op joins = Op::Copy);

 private:
  std::map<std::array<std::int64_t, 4>, Element> elements_;
};

/// How many neighbours along the axis a thread should take, for the fewest memory transactions. It
/// divides the axis, unless the caller handles a tail.
int choose_width(const Scheduling& scheduling, const Body& body, std::span<const int> accesses,
                 int axis, bool has_tail = false);

}  // namespace fissure
