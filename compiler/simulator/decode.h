// What is worked out once per launch: each instruction's function and jump target, and a place for
// each register. Registers that are never live together share a place, so that an unrolled kernel
// of thousands of registers still runs out of the processor's cache.
#pragma once

#include <vector>

#include "compiler/kernel/kernel.h"
#include "compiler/simulator/index_arithmetic.h"

namespace fissure::simulator {

struct DecodedInstruction {
  LaneFunction plain = nullptr;
  CheckedFunction checked = nullptr;  // Of a Loop: its increment.
  int partner = 0;                    // The End of a Loop or an If, and the other way round.
};

struct DecodedKernel {
  std::vector<DecodedInstruction> instructions;  // One per instruction.
  std::vector<int> places;  // One per register. No result has the place of one of its operands.
  int place_count = 0;
};

/// The kernel has been verified.
DecodedKernel decode(const kernel::Kernel& kernel);

}  // namespace fissure::simulator
