#include "compiler/simulator/memory.h"

#include <cstring>
#include <limits>

#include "compiler/check.h"

namespace fissure::simulator {
namespace {

using kernel::Code;
using kernel::Instruction;
using kernel::Space;

// Calls `action` with an unsigned integer of the dtype's size.
template <typename Action>
void with_word(DType dtype, const Action& action) {
  switch (size_of(dtype)) {
    case 1:
      return action(std::uint8_t{});
    case 2:
      return action(std::uint16_t{});
    case 4:
      return action(std::uint32_t{});
    default:
      return action(std::uint64_t{});
  }
}

Check check_of(Hazard hazard, Space space) {
  const bool is_shared = space == Space::Shared;
  switch (hazard) {
    case Hazard::InBlock:
      return is_shared ? Check::SharedRace : Check::GlobalRaceInBlock;
    case Hazard::BetweenBlocks:
      return is_shared ? Check::ClusterRace : Check::GlobalRaceBetweenBlocks;
    case Hazard::ReadOnlyWritten:
      return Check::ReadOnlyWritten;
    default:
      return Check::UnwrittenShared;
  }
}

constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();

}  // namespace

Memory::Memory(const kernel::Kernel& kernel, const kernel::Launch& launch,
               const DeviceDescription& device, Unwritten& unwritten)
    : kernel_(kernel) {
  auto pointer = launch.pointers.begin();
  for (const kernel::Buffer& buffer : kernel.buffers) {
    Bound& bound = buffers_.emplace_back(Bound{.buffer = buffer, .index_limit = kNoLimit});
    if (buffer.space == Space::Shared) continue;
    bound.data = pointer->data;
    bound.elements = std::max<std::int64_t>(pointer->bytes, 0) / size_of(buffer.dtype);
    ++pointer;
    if (kernel.index_bits == 32) bound.index_limit = device.index_limit;
    auto range = unwritten.upper_bound(bound.begin());
    if (range != unwritten.begin()) --range;
    for (; range != unwritten.end() && range->first < bound.end(); ++range) {
      if (range->first + range->second.size() > bound.begin()) bound.unwritten.push_back(&*range);
    }
  }
  for (const Instruction& instruction : kernel.body) {
    if (instruction.code == Code::Load || instruction.code == Code::AsyncCopy)
      buffers_[instruction.slot].is_loaded = true;
    if (instruction.code != Code::Store) continue;
    buffers_[instruction.slot].is_stored = true;
    buffers_[instruction.slot].has_atomics |= instruction.access != kernel::Access::Plain;
  }

  std::vector<Bound*> global;
  for (Bound& bound : buffers_) {
    if (bound.buffer.space == Space::Global) global.push_back(&bound);
  }
  std::ranges::sort(global, {}, &Bound::begin);
  for (auto first = global.begin(); first != global.end();) {
    std::uintptr_t end = (*first)->end();
    auto last = first + 1;
    for (; last != global.end() && (*last)->begin() < end; ++last) {
      end = std::max(end, (*last)->end());
    }
    add_shadow({first, last}, end);
    first = last;
  }
}

void Memory::add_shadow(std::span<Bound* const> overlapping, std::uintptr_t end) {
  if (std::ranges::none_of(overlapping, &Bound::is_stored)) return;
  int cell = sizeof(Bits);
  for (const Bound* bound : overlapping) cell = std::min(cell, size_of(bound->buffer.dtype));
  const Shadow::Use use{.reads = std::ranges::any_of(overlapping, &Bound::is_loaded),
                        .atomics = std::ranges::any_of(overlapping, &Bound::has_atomics)};
  const std::uintptr_t first_cell = overlapping.front()->begin() / cell;
  Shadow& shadow = shadows_.emplace_back(end / cell - first_cell, use);
  for (Bound* bound : overlapping) {
    bound->shadow = &shadow;
    bound->first_cell = bound->begin() / cell - first_cell;
    bound->cells_per_element = size_of(bound->buffer.dtype) / cell;
  }
}

void Memory::add_seat() {
  Seat& seat = seats_.emplace_back();
  for (const kernel::Buffer& buffer : kernel_.buffers) {
    Bound& bound = seat.buffers.emplace_back(Bound{.buffer = buffer, .index_limit = kNoLimit});
    if (buffer.space != Space::Shared) continue;
    static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= kernel::kVectorBytes);
    bound.data = seat.storage.emplace_back(buffer.elements * size_of(buffer.dtype)).data();
    bound.elements = buffer.elements;
    bound.shadow =
        &seat.shadows.emplace_back(buffer.elements, Shadow::Use{.reads = true, .shared = true});
  }
}

void Memory::enter(int seat, bool starts) {
  const int rank = seat % kernel_.cluster_blocks;
  while (std::ssize(seats_) < seat - rank + kernel_.cluster_blocks) add_seat();
  seat_ = seat;
  // A block may read its peers' memory before they have run.
  for (int peer = 0; starts && rank == 0 && peer < kernel_.cluster_blocks; ++peer) {
    Seat& fresh = seats_[seat + peer];
    for (Shadow& shadow : fresh.shadows) shadow.clear();
    for (Bound& bound : fresh.buffers) bound.in_flight.clear();
    fresh.batches.assign(1, {});
  }
  barrier(kernel_.block_threads);
}

void Memory::barrier(int threads) {
  if (threads == kernel_.block_threads) {
    last_busy_thread_ = 0;
    barrier_threads_ = threads;
  }
  barrier_threads_ = std::min(barrier_threads_, threads);
  check_idle_threads();
  begin_epoch();
}

void Memory::check_idle_threads() const {
  if (last_busy_thread_ < barrier_threads_) return;
  throw Breach{Check::DivergentBarrier, last_busy_thread_,
               fmt::format("it is not idle beside a barrier of {} threads", barrier_threads_)};
}

void Memory::begin_epoch() {
  if (timeline_.is_running_out()) {
    const std::vector<Epoch> numbers = timeline_.renumber();
    for (Shadow& shadow : shadows_) shadow.renumber(numbers);
    for (Seat& seat : seats_) {
      for (Shadow& shadow : seat.shadows) shadow.renumber(numbers);
    }
  }
  timeline_.begin_epoch(seat_ % kernel_.cluster_blocks);
}

void Memory::breach(Check check, const Bound& bound, const Instruction& instruction, int thread,
                    Bits index) {
  throw Breach{check, thread,
               fmt::format("a {} of {} at element {} of buffer {}, which has {} of {}",
                           instruction.code == Code::Prefetch ? "prefetch"
                           : instruction.code == Code::Store  ? "store"
                                                              : "load",
                           instruction.width, static_cast<std::int64_t>(index), instruction.slot,
                           bound.elements, name_of(bound.buffer.dtype))};
}

void Memory::check_addresses(const Bound& bound, const Instruction& instruction, Threads threads,
                             const Bits* indices) {
  const Bits size = size_of(bound.buffer.dtype);
  const Bits in_bounds = std::max<std::int64_t>(bound.elements - instruction.width + 1, 0);
  const Bits misalignment = instruction.width * size - 1;
  for (const int thread : threads) {
    const Bits index = indices[thread];
    if (index >= in_bounds) breach(Check::OutOfBounds, bound, instruction, thread, index);
    if (((bound.begin() + index * size) & misalignment) != 0) {
      breach(Check::Misaligned, bound, instruction, thread, index);
    }
    if (index > bound.index_limit) breach(Check::NarrowIndex, bound, instruction, thread, index);
  }
}

void Memory::check_order(const Bound& bound, const Instruction& instruction, Threads threads,
                         const Bits* indices) {
  Shadow& shadow = *bound.shadow;
  const Clock clock =
      bound.buffer.space == Space::Shared ? timeline_.shared_clock() : timeline_.global_clock();
  last_busy_thread_ = std::max<int>(last_busy_thread_, threads.back());
  check_idle_threads();
  const int cells = instruction.width * bound.cells_per_element;
  const bool is_load = instruction.code != Code::Store;
  const bool read_only = bound.buffer.read_only;
  const bool atomic = instruction.access != kernel::Access::Plain;
  for (const int thread : threads) {
    const std::int64_t first = bound.first_cell + indices[thread] * bound.cells_per_element;
    for (std::int64_t cell = first; cell < first + cells; ++cell) {
      if (!bound.in_flight.empty() && bound.in_flight[cell]) {
        breach(Check::CopyInFlight, bound, instruction, thread, indices[thread]);
      }
      const Hazard hazard = is_load ? shadow.read(cell, clock, thread, read_only)
                                    : shadow.write(cell, clock, thread, atomic);
      if (hazard != Hazard::None) {
        breach(check_of(hazard, bound.buffer.space), bound, instruction, thread, indices[thread]);
      }
    }
  }
}

void Memory::check_written(const Bound& bound, const Instruction& instruction, Threads threads,
                           const Bits* indices) {
  const int size = size_of(bound.buffer.dtype);
  for (Unwritten::value_type* range : bound.unwritten) {
    auto& [start, flags] = *range;
    for (const int thread : threads) {
      const auto offset = static_cast<std::int64_t>(bound.begin() + indices[thread] * size - start);
      const auto flag = [&flags = flags](std::int64_t at) {
        return flags.begin() + std::clamp<std::int64_t>(at, 0, std::ssize(flags));
      };
      const auto first = flag(offset);
      const auto last = flag(offset + instruction.width * size);
      if (instruction.code == Code::Store && instruction.access != kernel::Access::Join) {
        std::fill(first, last, false);
      } else if (std::find(first, last, true) != last) {
        breach(Check::UnwrittenGlobal, bound, instruction, thread, indices[thread]);
      }
    }
  }
}

void Memory::check(const Bound& bound, const Instruction& instruction, Threads threads,
                   const Bits* indices) {
  check_addresses(bound, instruction, threads, indices);
  if (bound.shadow != nullptr) check_order(bound, instruction, threads, indices);
  check_written(bound, instruction, threads, indices);
}

void Memory::prefetch(const Instruction& instruction, Threads threads, const Bits* indices) const {
  check_addresses(bound(instruction.slot), instruction, threads, indices);
}

void Memory::load_from_peers(const Instruction& instruction, Threads threads, const Bits* indices,
                             const Bits* ranks, Bits* values) {
  for (const std::uint16_t thread : threads) {
    if (ranks[thread] >= kernel_.cluster_blocks) {
      throw Breach{Check::PeerOutsideCluster, thread,
                   fmt::format("the rank is {}", static_cast<std::int64_t>(ranks[thread]))};
    }
    const Seat& peer = seats_[seat_ - seat_ % kernel_.cluster_blocks + ranks[thread]];
    const Bound& bound = peer.buffers[instruction.slot];
    check(bound, instruction, {&thread, 1}, indices);
    const int size = size_of(bound.buffer.dtype);
    values[thread] = 0;
    std::memcpy(&values[thread], bound.data + indices[thread] * size, size);
  }
}

// The target counts as written both when a copy starts and when it is awaited.
void Memory::mark_in_flight(const Copy& copy, bool in_flight) {
  Bound& target = seats_[seat_].buffers[copy.slot];
  target.in_flight.resize(target.elements);
  const auto mark = [&] {
    for (const int thread : copy.threads) {
      std::fill_n(target.in_flight.begin() + copy.places[thread], copy.width, in_flight);
    }
  };
  if (!in_flight) mark();
  check(target, {.code = Code::Store, .width = copy.width, .slot = copy.slot}, copy.threads,
        copy.places.data());
  if (in_flight) mark();
}

void Memory::start_copies(const Instruction& instruction, Threads threads, Threads readers,
                          const Bits* indices, const Bits* places) {
  const Bound& source = bound(instruction.slot);
  if (!readers.empty()) check(source, instruction, readers, indices);
  Copy copy{instruction.target,
            instruction.width,
            {threads.begin(), threads.end()},
            {places, places + threads.back() + 1}};
  mark_in_flight(copy, true);
  seats_[seat_].batches.back().push_back(std::move(copy));

  const int size = size_of(source.buffer.dtype);
  const std::size_t bytes = instruction.width * size;
  std::byte* target = bound(instruction.target).data;
  for (const int thread : threads) std::memset(target + places[thread] * size, 0, bytes);
  for (const int thread : readers) {
    std::memcpy(target + places[thread] * size, source.data + indices[thread] * size, bytes);
  }
}

void Memory::await_copies(std::size_t batches_left) {
  auto& batches = seats_[seat_].batches;
  for (; batches.size() > batches_left; batches.pop_front()) {
    for (const Copy& copy : batches.front()) mark_in_flight(copy, false);
  }
  batches.emplace_back();
}

void Memory::load(const Instruction& instruction, Threads threads, const Bits* indices,
                  Bits* const* values) {
  const Bound& bound = this->bound(instruction.slot);
  check(bound, instruction, threads, indices);
  const bool is_bool = bound.buffer.dtype == DType::Bool;
  with_word(bound.buffer.dtype, [&](auto word) {
    for (int element = 0; element < instruction.width; ++element) {
      const std::byte* data = bound.data + element * sizeof word;
      Bits* lanes = values[element];
      for (const int thread : threads) {
        std::memcpy(&word, data + indices[thread] * sizeof word, sizeof word);
        lanes[thread] = is_bool ? word != 0 : word;
      }
    }
  });
}

void Memory::store(const Instruction& instruction, Threads threads, const Bits* indices,
                   const Bits* const* values) {
  const Bound& bound = this->bound(instruction.slot);
  check(bound, instruction, threads, indices);
  const LaneFunction join = instruction.access == kernel::Access::Join
                                ? lane_function(instruction.op, bound.buffer.dtype)
                                : nullptr;
  with_word(bound.buffer.dtype, [&](auto word) {
    for (int element = 0; element < instruction.width; ++element) {
      std::byte* data = bound.data + element * sizeof word;
      const Bits* lanes = values[element];
      for (const int thread : threads) {
        Bits value = lanes[thread];
        if (join != nullptr) {
          std::memcpy(&word, data + indices[thread] * sizeof word, sizeof word);
          const Bits old = word;
          join(&value, &old, &lanes[thread], nullptr, 1);
        }
        word = value;
        std::memcpy(data + indices[thread] * sizeof word, &word, sizeof word);
      }
    }
  });
}

}  // namespace fissure::simulator
