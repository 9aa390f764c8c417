// Finds data races by happens-before, so that the order in which the simulator runs threads does
// not matter.
//
// Within a launch, only program order and barriers order two accesses. An epoch is the stretch of
// one block between two barriers, and epochs are numbered as they run. An earlier access is thus
// ordered before the present one if it lies in an earlier epoch of this block, or in this epoch and
// this thread. For each kind of access, a cell of memory keeps only the least ordered one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace fissure::simulator {

struct Clock {
  std::uint32_t block_start = 0;  // The first epoch of the running block.
  std::uint32_t epoch = 0;        // At least 1 once a block runs.
};

enum class Hazard : std::uint8_t { None, InBlock, BetweenBlocks, ReadOnlyWritten, NeverWritten };

class Shadow {
 public:
  /// What the launch does with the memory, beyond plain writes.
  struct Use {
    bool reads = false;
    bool atomics = false;
    bool shared = false;  // It starts anew, and unwritten, with each block.
  };

  Shadow(std::int64_t cells, Use use)
      : writes_(zeroed(cells)),
        reads_(use.reads ? zeroed(cells) : nullptr),
        atomics_(use.atomics ? zeroed(cells) : nullptr),
        cells_(cells),
        is_shared_(use.shared) {}

  /// Stamps are small, since there is one for each element. When epochs run out, `rewind` numbers
  /// all accesses so far anew, as those of an earlier block or of this one under `kRewound`. A
  /// barrier must follow.
  static constexpr std::uint32_t kLastEpoch = (1 << 20) - 1;
  static constexpr Clock kRewound = {.block_start = 2, .epoch = 2};
  void rewind(Clock clock) {
    for (Stamp* stamps : {writes_.get(), reads_.get(), atomics_.get()}) {
      for (Stamp& access : std::span(stamps, stamps != nullptr ? cells_ : 0)) {
        if (access == 0) continue;
        const Stamp epoch = access >> kEpochShift < clock.block_start ? 1 : kRewound.epoch;
        access = epoch << kEpochShift | (access & kReadOnly);
      }
    }
  }

  /// `read_only` is the promise that no thread writes the cell, at any time in the launch.
  Hazard read(std::int64_t cell, Clock clock, int thread, bool read_only) {
    const Stamp written = writes_[cell];
    const Stamp atomic = atomics_ != nullptr ? atomics_[cell] : 0;
    if (is_shared_ && !exists(written, clock)) return Hazard::NeverWritten;
    if (read_only && (written | atomic) != 0) return Hazard::ReadOnlyWritten;
    merge(reads_[cell], clock, thread);
    if (read_only) reads_[cell] |= kReadOnly;
    return std::max(order(written, clock, thread), order(atomic, clock, thread));
  }

  Hazard write(std::int64_t cell, Clock clock, int thread, bool atomic) {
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
  static constexpr int kEpochShift = 12;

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

  static Stamp stamp(Clock clock, int thread) { return clock.epoch << kEpochShift | thread; }

  [[nodiscard]] bool exists(Stamp access, Clock clock) const {
    return access >> kEpochShift >= (is_shared_ ? clock.block_start : 1);
  }

  [[nodiscard]] Hazard order(Stamp earlier, Clock clock, int thread) const {
    if (!exists(earlier, clock)) return Hazard::None;
    const std::uint32_t epoch = earlier >> kEpochShift;
    if (epoch < clock.block_start) return Hazard::BetweenBlocks;
    return epoch == clock.epoch && (earlier & kThreadMask) != thread ? Hazard::InBlock
                                                                     : Hazard::None;
  }

  // Adds an access that does not conflict with those that `kept` stands for.
  void merge(Stamp& kept, Clock clock, int thread) const {
    const Hazard hazard = order(kept, clock, thread);
    if (hazard == Hazard::None) kept = stamp(clock, thread) | (kept & kReadOnly);
    if (hazard == Hazard::InBlock) kept |= kSeveralThreads;
  }

  Stamps writes_;
  Stamps reads_;
  Stamps atomics_;
  std::size_t cells_;
  bool is_shared_;
};

}  // namespace fissure::simulator
