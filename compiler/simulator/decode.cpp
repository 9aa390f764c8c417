#include "compiler/simulator/decode.h"

#include <algorithm>

namespace fissure::simulator {
namespace {

using kernel::Code;
using kernel::Instruction;
using kernel::Kernel;
using kernel::Reg;

int result_count(const Instruction& instruction) {
  switch (instruction.code) {
    case Code::Load:
    case Code::Philox:
      return instruction.width;
    case Code::Assign:
    case Code::Store:
    case Code::Prefetch:
    case Code::AsyncCopy:
    case Code::AwaitCopies:
    case Code::Barrier:
    case Code::ClusterBarrier:
    case Code::GridBarrier:
    case Code::If:
    case Code::End:
      return 0;
    default:
      return 1;
  }
}

LaneFunction plain_function(const Kernel& kernel, const Instruction& instruction) {
  const auto dtype = [&](Reg reg) { return kernel::dtype_of(kernel.registers[reg], 64); };
  const DType operand = dtype(instruction.operands.back());
  return instruction.op == Op::Cast ? cast_function(operand, dtype(instruction.result))
                                    : lane_function(instruction.op, operand);
}

std::vector<DecodedInstruction> decode_instructions(const Kernel& kernel) {
  std::vector<DecodedInstruction> instructions(kernel.body.size());
  std::vector<int> open;
  for (int position = 0; position < std::ssize(instructions); ++position) {
    const Instruction& instruction = kernel.body[position];
    DecodedInstruction& entry = instructions[position];
    entry.checked = checked_function(kernel, instruction);
    if (instruction.code == Code::Compute && entry.checked == nullptr) {
      entry.plain = plain_function(kernel, instruction);
    } else if (instruction.code == Code::Loop || instruction.code == Code::If) {
      open.push_back(position);
    } else if (instruction.code == Code::End) {
      entry.partner = open.back();
      instructions[open.back()].partner = position;
      open.pop_back();
    }
  }
  return instructions;
}

// The last instruction that needs each register. One that a loop reads, but does not define, is
// needed until that loop ends.
std::vector<int> last_uses(const Kernel& kernel,
                           const std::vector<DecodedInstruction>& instructions) {
  std::vector<int> last(kernel.registers.size(), -1);
  std::vector<std::size_t> depth(kernel.registers.size());
  std::vector<int> loop_ends;
  for (int position = 0; position < std::ssize(instructions); ++position) {
    const Instruction& instruction = kernel.body[position];
    const bool is_loop = instruction.code == Code::Loop;
    if (is_loop) loop_ends.push_back(instructions[position].partner);
    const auto use = [&](Reg reg) {
      const int until = depth[reg] < loop_ends.size() ? loop_ends[depth[reg]] : position;
      last[reg] = std::max(last[reg], until);
    };
    std::ranges::for_each(instruction.operands, use);
    if (instruction.predicate != kernel::kNoReg) use(instruction.predicate);
    for (int i = 0; i < result_count(instruction); ++i) {
      depth[instruction.result + i] = loop_ends.size();
      last[instruction.result + i] = is_loop ? loop_ends.back() : position;
    }
    if (!loop_ends.empty() && loop_ends.back() == position) loop_ends.pop_back();
  }
  return last;
}

}  // namespace

DecodedKernel decode(const Kernel& kernel) {
  DecodedKernel decoded{.instructions = decode_instructions(kernel),
                        .places = std::vector<int>(kernel.registers.size())};
  const std::vector<int> last = last_uses(kernel, decoded.instructions);

  // The registers that die at each instruction, as linked lists.
  std::vector<Reg> first_dying(kernel.body.size(), kernel::kNoReg);
  std::vector<Reg> next_dying(kernel.registers.size());
  std::vector<int> vacant;
  for (std::size_t position = 0; position < kernel.body.size(); ++position) {
    const Instruction& instruction = kernel.body[position];
    for (int i = 0; i < result_count(instruction); ++i) {
      const Reg reg = instruction.result + i;
      if (vacant.empty()) vacant.push_back(decoded.place_count++);
      decoded.places[reg] = vacant.back();
      vacant.pop_back();
      next_dying[reg] = first_dying[last[reg]];
      first_dying[last[reg]] = reg;
    }
    for (Reg reg = first_dying[position]; reg != kernel::kNoReg; reg = next_dying[reg]) {
      vacant.push_back(decoded.places[reg]);
    }
  }
  return decoded;
}

}  // namespace fissure::simulator
