// The memory of one launch: each load and store is checked here, and then carried out.
#pragma once

#include <fissure/options.h>

#include <array>
#include <deque>
#include <map>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/simulator/checks.h"
#include "compiler/simulator/lanes.h"
#include "compiler/simulator/shadow.h"

namespace fissure::simulator {

/// A failed check. The interpreter adds where in the launch it happened.
struct Breach {
  Check check;
  int thread = 0;
  std::string details;
};

/// For each range of memory that started unwritten, by its address: a flag per byte that still is.
using Unwritten = std::map<std::uintptr_t, std::vector<bool>>;

class Memory {
 public:
  Memory(const kernel::Kernel& kernel, const kernel::Launch& launch,
         const DeviceDescription& device, Unwritten& unwritten);

  /// Turns to a block. Those that are alive together have different seats, and a cluster's are
  /// neighbours. A block that `starts` finds its shared memory unwritten.
  void enter(int seat, bool starts);
  /// Of the first `threads` of the running block.
  void barrier(int threads);
  /// Once all blocks concerned have reached it.
  void pass_cluster_barrier() { timeline_.pass_cluster_barrier(); }
  void pass_grid_barrier() { timeline_.pass_grid_barrier(); }
  void turn_to_next_cluster() { timeline_.turn_to_next_cluster(); }

  /// Whether the launch may write what this buffer holds. If not, it matters to no check which
  /// thread reads an element.
  [[nodiscard]] bool is_written(int slot) const { return bound(slot).shadow != nullptr; }

  /// `indices` and each of the instruction's `width` arrays of values are indexed by thread.
  void load(const kernel::Instruction& instruction, Threads threads, const Bits* indices,
            Bits* const* values);
  void store(const kernel::Instruction& instruction, Threads threads, const Bits* indices,
             const Bits* const* values);
  void load_from_peers(const kernel::Instruction& instruction, Threads threads, const Bits* indices,
                       const Bits* ranks, Bits* values);
  void prefetch(const kernel::Instruction& instruction, Threads threads, const Bits* indices) const;

  /// The `readers` copy their elements, and the rest of the `threads` zeros.
  void start_copies(const kernel::Instruction& instruction, Threads threads, Threads readers,
                    const Bits* indices, const Bits* places);
  void await_copies(std::size_t batches_left);

 private:
  struct Bound {
    kernel::Buffer buffer;
    std::byte* data = nullptr;
    std::int64_t elements = 0;
    std::int64_t index_limit = 0;
    bool is_loaded = false;
    bool is_stored = false;
    bool has_atomics = false;
    // Buffers that overlap have one shadow, whose cells are as large as their smallest element.
    Shadow* shadow = nullptr;
    std::int64_t first_cell = 0;
    int cells_per_element = 1;
    std::vector<Unwritten::value_type*> unwritten;
    std::vector<bool> in_flight;  // Per element of a shared buffer that copies fill.

    [[nodiscard]] std::uintptr_t begin() const { return reinterpret_cast<std::uintptr_t>(data); }
    [[nodiscard]] std::uintptr_t end() const { return begin() + elements * size_of(buffer.dtype); }
  };

  struct Copy {
    int slot;
    int width;
    std::vector<std::uint16_t> threads;
    std::vector<Bits> places;  // By thread.
  };

  /// What each living block has of its own.
  struct Seat {
    std::vector<Bound> buffers;  // By slot; only the shared ones are bound.
    std::deque<Shadow> shadows;
    std::vector<std::vector<std::byte>> storage;
    std::deque<std::vector<Copy>> batches;  // The last is open.
  };

  [[nodiscard]] const Bound& bound(int slot) const {
    const bool is_shared = kernel_.buffers[slot].space == kernel::Space::Shared;
    return (is_shared ? seats_[seat_].buffers : buffers_)[slot];
  }

  void add_shadow(std::span<Bound* const> overlapping, std::uintptr_t end);
  void add_seat();
  void begin_epoch();
  void check(const Bound& bound, const kernel::Instruction& instruction, Threads threads,
             const Bits* indices);
  static void check_addresses(const Bound& bound, const kernel::Instruction& instruction,
                              Threads threads, const Bits* indices);
  void check_order(const Bound& bound, const kernel::Instruction& instruction, Threads threads,
                   const Bits* indices);
  static void check_written(const Bound& bound, const kernel::Instruction& instruction,
                            Threads threads, const Bits* indices);
  void check_idle_threads() const;
  void mark_in_flight(const Copy& copy, bool in_flight);
  [[noreturn]] static void breach(Check check, const Bound& bound,
                                  const kernel::Instruction& instruction, int thread, Bits index);

  const kernel::Kernel& kernel_;
  std::vector<Bound> buffers_;  // By slot; only the global ones are bound.
  std::deque<Shadow> shadows_;
  std::deque<Seat> seats_;
  int seat_ = 0;
  Timeline timeline_;
  // Since the last barrier of the whole block: the last thread to touch memory that is written, and
  // the fewest threads at a barrier.
  int last_busy_thread_ = 0;
  int barrier_threads_ = 0;
};

}  // namespace fissure::simulator
