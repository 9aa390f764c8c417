#include "compiler/simulator/grid.h"

#include <fmt/format.h>

#include "compiler/simulator/interpreter.h"

namespace fissure::simulator {
namespace {

/// Runs blocks that are alive together, from block `first` of the grid on, to their ends.
void run_together(const kernel::Kernel& kernel, std::deque<Block>& blocks, std::int64_t first,
                  Memory& memory) {
  for (bool starts = true;; starts = false) {
    const kernel::Instruction* barrier = nullptr;
    for (int seat = 0; seat < std::ssize(blocks); ++seat) {
      if (starts) blocks[seat].start(first + seat);
      if (kernel.cooperative || (starts && seat == 0)) memory.turn_to_next_cluster();
      memory.enter(seat, starts);
      const kernel::Instruction* reached = blocks[seat].resume();
      if (seat > 0 && reached != barrier) {
        throw CheckFailed(
            Check::DivergentBlocks,
            fmt::format("{} kernel, instruction {}: only one of blocks {} and {} waits there",
                        kernel.title, (reached != nullptr ? reached : barrier) - kernel.body.data(),
                        first, first + seat));
      }
      barrier = reached;
    }
    if (barrier == nullptr) return;
    if (kernel.cooperative) {
      memory.pass_grid_barrier();
    } else {
      memory.pass_cluster_barrier();
    }
  }
}

}  // namespace

void run_grid(const kernel::Kernel& kernel, const kernel::Launch& launch, Memory& memory) {
  const DecodedKernel decoded = decode(kernel);
  const std::int64_t together = kernel.cooperative ? launch.blocks : kernel.cluster_blocks;
  std::deque<Block> blocks;
  while (std::ssize(blocks) < together) blocks.emplace_back(kernel, decoded, launch, memory);
  for (std::int64_t first = 0; first < launch.blocks; first += together) {
    run_together(kernel, blocks, first, memory);
  }
}

}  // namespace fissure::simulator
