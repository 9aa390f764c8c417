// The memory of one launch: each load and store is checked here, and then carried out.
#pragma once

#include <fissure/options.h>

#include <deque>
#include <map>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/simulator/lanes.h"
#include "compiler/simulator/shadow.h"

namespace fissure::simulator {

/// A failed check. The interpreter adds where in the launch it happened.
struct Breach {
  std::string_view check;
  int thread = 0;
  std::string details;
};

/// For each range of memory that started unwritten, by its address: a flag per byte that still is.
using Unwritten = std::map<std::uintptr_t, std::vector<bool>>;

class Memory {
 public:
  Memory(const kernel::Kernel& kernel, const kernel::Launch& launch,
         const DeviceDescription& device, Unwritten& unwritten);

  void start_block() {
    barrier();
    clock_.block_start = clock_.epoch;
  }
  void barrier();

  /// Whether the launch may write what this buffer holds. If not, it matters to no check which
  /// thread reads an element.
  [[nodiscard]] bool is_written(int slot) const { return buffers_[slot].shadow != nullptr; }

  /// `indices` and each of the instruction's `width` arrays of values are indexed by thread.
  void load(const kernel::Instruction& instruction, Threads threads, const Bits* indices,
            Bits* const* values);
  void store(const kernel::Instruction& instruction, Threads threads, const Bits* indices,
             const Bits* const* values);
  /// Part of a load or store, and the whole of a prefetch.
  void check_addresses(const kernel::Instruction& instruction, Threads threads,
                       const Bits* indices) const;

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

    [[nodiscard]] std::uintptr_t begin() const { return reinterpret_cast<std::uintptr_t>(data); }
    [[nodiscard]] std::uintptr_t end() const { return begin() + elements * size_of(buffer.dtype); }
  };

  void add_shadow(std::span<Bound* const> overlapping, std::uintptr_t end);
  void check(const kernel::Instruction& instruction, Threads threads, const Bits* indices);
  void check_order(const kernel::Instruction& instruction, Threads threads, const Bits* indices);
  void check_written(const kernel::Instruction& instruction, Threads threads, const Bits* indices);
  [[noreturn]] void breach(std::string_view check, const kernel::Instruction& instruction,
                           int thread, Bits index) const;

  std::vector<Bound> buffers_;
  std::deque<Shadow> shadows_;
  std::vector<std::vector<std::byte>> shared_;
  Clock clock_;
};

}  // namespace fissure::simulator
