// Finds data races by happens-before, so that the order in which the simulator runs threads does
// not matter.
//
// Within a launch, only program order and barriers order two accesses. An earlier access thus comes
// before the present one if a barrier of all that can reach the memory lies between them, or if it
// is this block's and lies in an earlier epoch (see timeline.h) or in this thread. For each kind of
// access, a cell of memory keeps only the least ordered one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>

#include "compiler/simulator/timeline.h"

namespace fissure::simulator {

enum class Hazard : std::uint8_t { None, InBlock, BetweenBlocks, ReadOnlyWritten, NeverWritten };

class Shadow {
 public:
  /// What the launch does with the memory, beyond plain writes.
  struct Use {
    bool reads = false;
    bool atomics = false;
    bool shared = false;  // It starts unwritten.
  };

  Shadow(std::int64_t cells, Use use)
      : writes_(zeroed(cells)),
        reads_(use.reads ? zeroed(cells) : nullptr),
        atomics_(use.atomics ? zeroed(cells) : nullptr),
        cells_(cells),
        is_shared_(use.shared) {}

  void clear() {
    for_each_stamp([](Stamp& access) { access = 0; });
  }

  /// As Timeline::renumber says.
  void renumber(std::span<const Epoch> numbers) {
    for_each_stamp([&](Stamp& access) {
      if (access != 0)
        access = numbers[access >> kEpochShift] << kEpochShift | (access & kReadOnly);
    });
  }

  /// `read_only` is the promise that no thread writes the cell, at any time in the launch.
  Hazard read(std::int64_t cell, const Clock& clock, int thread, bool read_only) {
    const Stamp written = writes_[cell];
    const Stamp atomic = atomics_ != nullptr ? atomics_[cell] : 0;
    if (is_shared_ && written == 0) return Hazard::NeverWritten;
    if (read_only && (written | atomic) != 0) return Hazard::ReadOnlyWritten;
    merge(reads_[cell], clock, thread);
    if (read_only) reads_[cell] |= kReadOnly;
    return std::max(order(written, clock, thread), order(atomic, clock, thread));
  }

  Hazard write(std::int64_t cell, const Clock& clock, int thread, bool atomic) {
    const Stamp read = reads_ != nullptr ? reads_[cell] : 0;
    if ((read & kReadOnly) != 0) return Hazard::ReadOnlyWritten;
    const Hazard hazard = std::max(order(read, clock, thread), order(writes_[cell], clock, thread));
    if (atomic) {
      merge(atomics_[cell], clock, thread);
      return hazard;
    }
    writes_[cell] = stamp(clock, thread);
    return atomics_ != nullptr ? std::max(hazard, order(atomics_[cell], clock, thread)) : hazard;
  }

 private:
  // An epoch, a flag and a thread. 0 is no access.
  using Stamp = std::uint32_t;
  static constexpr Stamp kThreadMask = 0x7ff;
  static constexpr Stamp kSeveralThreads = kThreadMask;
  static constexpr Stamp kReadOnly = 0x800;
  static constexpr int kEpochShift = 32 - Timeline::kEpochBits;

  struct Free {
    void operator()(Stamp* stamps) const { std::free(stamps); }
  };
  using Stamps = std::unique_ptr<Stamp[], Free>;

  // calloc leaves the pages of a large array untouched, so the gaps of a tensor cost nothing.
  static Stamps zeroed(std::int64_t cells) {
    Stamps stamps(static_cast<Stamp*>(std::calloc(cells + 1, sizeof(Stamp))));
    if (stamps == nullptr) throw std::bad_alloc();
    return stamps;
  }

  static Stamp stamp(const Clock& clock, int thread) { return clock.epoch << kEpochShift | thread; }

  template <typename Change>
  void for_each_stamp(Change change) {
    for (Stamp* stamps : {writes_.get(), reads_.get(), atomics_.get()}) {
      std::ranges::for_each(std::span(stamps, stamps != nullptr ? cells_ : 0), change);
    }
  }

  static Hazard order(Stamp earlier, const Clock& clock, int thread) {
    const Epoch epoch = earlier >> kEpochShift;
    if (epoch < clock.ordered_before) return Hazard::None;
    if (!clock.is_of_this_block(epoch)) return Hazard::BetweenBlocks;
    return epoch == clock.epoch && (earlier & kThreadMask) != thread ? Hazard::InBlock
                                                                     : Hazard::None;
  }

  // Adds an access that does not conflict with those that `kept` stands for.
  static void merge(Stamp& kept, const Clock& clock, int thread) {
    const Hazard hazard = order(kept, clock, thread);
    if (hazard == Hazard::None) kept = stamp(clock, thread) | (kept & kReadOnly);
    if (hazard == Hazard::InBlock) kept |= kSeveralThreads;
    if (hazard == Hazard::BetweenBlocks)
      kept = clock.ordered_before << kEpochShift | (kept & kReadOnly);
  }

  Stamps writes_;
  Stamps reads_;
  Stamps atomics_;
  std::size_t cells_;
  bool is_shared_;
};

}  // namespace fissure::simulator
