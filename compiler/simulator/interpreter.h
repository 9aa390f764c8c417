// Runs one block, each instruction for all of its threads at once. A Loop or an If narrows the set
// of active threads, and only active threads can breach a check. At a barrier of the cluster or the
// grid the block is suspended.
#pragma once

#include "compiler/simulator/decode.h"
#include "compiler/simulator/memory.h"

namespace fissure::simulator {

class Block {
 public:
  /// The kernel has been verified, and the launch fits it.
  Block(const kernel::Kernel& kernel, const DecodedKernel& decoded, const kernel::Launch& launch,
        Memory& memory);
  ~Block();

  /// Becomes this block of the grid, at its first instruction.
  void start(std::int64_t number);

  /// Runs up to the next ClusterBarrier or GridBarrier and gives it, or to the end and gives null.
  const kernel::Instruction* resume();

 private:
  class Interpreter;
  std::unique_ptr<Interpreter> interpreter_;
};

}  // namespace fissure::simulator
