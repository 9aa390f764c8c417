#include "compiler/simulator/simulator.h"

#include <cstring>
#include <map>

#include "compiler/check.h"
#include "compiler/kernel/occupancy.h"
#include "compiler/simulator/grid.h"

namespace fissure::simulator {
namespace {

void check_launch(const kernel::Kernel& kernel, const kernel::Launch& launch,
                  const DeviceDescription& device) {
  const auto pointers =
      std::ranges::count(kernel.buffers, kernel::Space::Global, &kernel::Buffer::space);
  if (launch.pointers.size() != pointers || launch.scalars.size() != kernel.parameters.size()) {
    throw CheckFailed(Check::LaunchParameters, fmt::format("{} kernel", kernel.title));
  }
  const auto limit = [&](std::int64_t used, std::int64_t least, std::int64_t most,
                         std::string_view what, Check check = Check::LaunchLimits) {
    if (used >= least && used <= most) return;
    throw CheckFailed(check, fmt::format("{} kernel: {} {}, not {} to {}", kernel.title, used, what,
                                         least, most));
  };
  const std::int64_t shared_bytes = kernel::shared_bytes(kernel);
  limit(launch.blocks, 1, device.grid_blocks, "blocks");
  limit(kernel.block_threads, kernel::kWarpSize, device.block_threads, "threads in a block");
  limit(shared_bytes, 0, kernel::shared_limit(device), "bytes of shared memory");
  limit(kernel.cluster_blocks, 1, device.cluster_blocks, "blocks in a cluster");
  limit(launch.blocks % kernel.cluster_blocks, 0, 0, "blocks beyond the last cluster");
  if (!kernel.cooperative) return;
  // Unless its registers are capped, one block may take all that a multiprocessor has.
  const int resident =
      std::min(std::max(kernel.resident_blocks, 1),
               kernel::resident_blocks(device, kernel.block_threads, shared_bytes));
  limit(launch.blocks, 1, std::int64_t{resident} * device.multiprocessors, "blocks",
        Check::NotResident);
}

// On a device that the description shrinks, a size that would be cut off on a real one is small.
void check_sizes(const kernel::Kernel& kernel, const kernel::Launch& launch,
                 const DeviceDescription& device) {
  if (kernel.index_bits != 32) return;
  std::map<kernel::Reg, std::int64_t> sizes;
  for (const kernel::Instruction& instruction : kernel.body) {
    if (instruction.code == kernel::Code::Parameter &&
        kernel.parameters[instruction.slot] == kernel::Type::Index) {
      sizes[instruction.result] = static_cast<std::int64_t>(launch.scalars[instruction.slot]);
    } else if (instruction.code == kernel::Code::MagicQuotient) {
      sizes.erase(instruction.operands[1]);
      sizes.erase(instruction.operands[2]);
    }
  }
  for (const auto& [reg, size] : sizes) {
    if (size <= device.index_limit) continue;
    throw CheckFailed(Check::NarrowIndex,
                      fmt::format("{} kernel: a parameter of {}", kernel.title, size));
  }
}

}  // namespace

struct Machine::State {
  DeviceDescription device;
  Unwritten unwritten;  // The ranges are disjoint.
};

Machine::Machine(const DeviceDescription& device) : state_(new State{.device = device}) {}
Machine::~Machine() = default;

void Machine::mark_unwritten(kernel::Pointer memory) {
  if (memory.bytes <= 0) return;
  forget(memory);
  state_->unwritten[reinterpret_cast<std::uintptr_t>(memory.data)].assign(memory.bytes, true);
}

void Machine::forget(kernel::Pointer memory) {
  if (memory.bytes <= 0) return;
  Unwritten& unwritten = state_->unwritten;
  const auto begin = reinterpret_cast<std::uintptr_t>(memory.data);
  const std::uintptr_t end = begin + memory.bytes;
  auto range = unwritten.upper_bound(begin);
  if (range != unwritten.begin()) --range;
  while (range != unwritten.end() && range->first < end) {
    auto& [start, flags] = *range;
    if (start + flags.size() > end) {
      unwritten[end].assign(flags.begin() + (end - start), flags.end());
      flags.resize(end - start);
    }
    if (start < begin) {
      flags.resize(std::min(flags.size(), begin - start));
      ++range;
    } else {
      range = unwritten.erase(range);
    }
  }
}

void Machine::run(const kernel::Kernel& kernel, const kernel::Launch& launch) {
  kernel::verify(kernel);
  check_launch(kernel, launch, state_->device);
  check_sizes(kernel, launch, state_->device);
  Memory memory(kernel, launch, state_->device, state_->unwritten);
  run_grid(kernel, launch, memory);
  // A range that is wholly written needs no check in later launches.
  std::erase_if(state_->unwritten, [](const auto& range) {
    return range.second == std::vector<bool>(range.second.size());
  });
}

}  // namespace fissure::simulator
