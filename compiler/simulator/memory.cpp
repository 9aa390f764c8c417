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

std::string_view describe(Hazard hazard, Space space) {
  switch (hazard) {
    case Hazard::InBlock:
      return space == Space::Shared ? "a data race in shared memory"
                                    : "a data race in global memory within a block";
    case Hazard::BetweenBlocks:
      return "a data race in global memory between blocks";
    case Hazard::ReadOnlyWritten:
      return "a write to memory that is read as read-only";
    default:
      return "a read of shared memory never written";
  }
}

}  // namespace

Memory::Memory(const kernel::Kernel& kernel, const kernel::Launch& launch,
               const DeviceDescription& device, Unwritten& unwritten) {
  constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();
  auto pointer = launch.pointers.begin();
  for (const kernel::Buffer& buffer : kernel.buffers) {
    Bound& bound = buffers_.emplace_back(Bound{.buffer = buffer, .index_limit = kNoLimit});
    if (buffer.space == Space::Shared) {
      static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= kernel::kVectorBytes);
      bound.data = shared_.emplace_back(buffer.elements * size_of(buffer.dtype)).data();
      bound.elements = buffer.elements;
      bound.shadow =
          &shadows_.emplace_back(buffer.elements, Shadow::Use{.reads = true, .shared = true});
      continue;
    }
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
    if (instruction.code == Code::Load) buffers_[instruction.slot].is_loaded = true;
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

void Memory::barrier() {
  if (clock_.epoch == Shadow::kLastEpoch) {
    for (Shadow& shadow : shadows_) shadow.rewind(clock_);
    clock_ = Shadow::kRewound;
  }
  ++clock_.epoch;
}

void Memory::breach(std::string_view check, const Instruction& instruction, int thread,
                    Bits index) const {
  const Bound& bound = buffers_[instruction.slot];
  throw Breach{check, thread,
               fmt::format("a {} of {} at element {} of buffer {}, which has {} of {}",
                           instruction.code == Code::Prefetch ? "prefetch"
                           : instruction.code == Code::Store  ? "store"
                                                              : "load",
                           instruction.width, static_cast<std::int64_t>(index), instruction.slot,
                           bound.elements, name_of(bound.buffer.dtype))};
}

void Memory::check_addresses(const Instruction& instruction, Threads threads,
                             const Bits* indices) const {
  const Bound& bound = buffers_[instruction.slot];
  const Bits size = size_of(bound.buffer.dtype);
  const Bits in_bounds = std::max<std::int64_t>(bound.elements - instruction.width + 1, 0);
  const Bits misalignment = instruction.width * size - 1;
  for (const int thread : threads) {
    const Bits index = indices[thread];
    if (index >= in_bounds) breach("an access out of bounds", instruction, thread, index);
    if (((bound.begin() + index * size) & misalignment) != 0) {
      breach("a misaligned access", instruction, thread, index);
    }
    if (index > bound.index_limit) breach("overflow of a 32-bit index", instruction, thread, index);
  }
}

void Memory::check_order(const Instruction& instruction, Threads threads, const Bits* indices) {
  const Bound& bound = buffers_[instruction.slot];
  Shadow& shadow = *bound.shadow;
  const Clock clock = clock_;
  const int cells = instruction.width * bound.cells_per_element;
  const bool is_load = instruction.code == Code::Load;
  const bool read_only = bound.buffer.read_only;
  const bool atomic = instruction.access != kernel::Access::Plain;
  for (const int thread : threads) {
    const std::int64_t first = bound.first_cell + indices[thread] * bound.cells_per_element;
    for (std::int64_t cell = first; cell < first + cells; ++cell) {
      const Hazard hazard = is_load ? shadow.read(cell, clock, thread, read_only)
                                    : shadow.write(cell, clock, thread, atomic);
      if (hazard != Hazard::None) {
        breach(describe(hazard, bound.buffer.space), instruction, thread, indices[thread]);
      }
    }
  }
}

void Memory::check_written(const Instruction& instruction, Threads threads, const Bits* indices) {
  const Bound& bound = buffers_[instruction.slot];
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
        breach("a read of global memory never written", instruction, thread, indices[thread]);
      }
    }
  }
}

void Memory::check(const Instruction& instruction, Threads threads, const Bits* indices) {
  check_addresses(instruction, threads, indices);
  if (is_written(instruction.slot)) check_order(instruction, threads, indices);
  check_written(instruction, threads, indices);
}

void Memory::load(const Instruction& instruction, Threads threads, const Bits* indices,
                  Bits* const* values) {
  check(instruction, threads, indices);
  const Bound& bound = buffers_[instruction.slot];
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
  check(instruction, threads, indices);
  const Bound& bound = buffers_[instruction.slot];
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
