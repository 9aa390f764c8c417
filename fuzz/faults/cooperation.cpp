// Faults in how blocks and kernels work together: clusters, copies to shared memory, grid barriers,
// and kernels that share a launch.
#include <algorithm>

#include "fuzz/faults/edit.h"

namespace fissure::faults {
namespace {

using kernel::Code;
using kernel::Instruction;

void leave_the_cluster_early(Compilation& /*compilation*/, Scheduled& scheduled) {
  std::vector<Instruction>& body = scheduled.kernel.body;
  if (body.back().code == Code::ClusterBarrier) body.pop_back();
}

void wait_only_for_the_block(Compilation& /*compilation*/, Scheduled& scheduled) {
  std::vector<Instruction>& body = scheduled.kernel.body;
  const auto first = std::ranges::find(body, Code::ClusterBarrier, &Instruction::code);
  if (first != body.end()) first->code = Code::Barrier;
}

template <int kBatchesLeft>
void await_one_batch_less(Compilation& /*compilation*/, Scheduled& scheduled) {
  for (Instruction& instruction : scheduled.kernel.body) {
    if (instruction.code == Code::AwaitCopies && instruction.bits == kBatchesLeft)
      ++instruction.bits;
  }
}

void scan_without_waiting(Compilation& /*compilation*/, Scheduled& scheduled) {
  for (Instruction& instruction : scheduled.kernel.body) {
    if (instruction.code == Code::GridBarrier) instruction.code = Code::Barrier;
  }
}

void leave_registers_uncapped(Compilation& /*compilation*/, MergedKernel& merged) {
  merged.scheduled.kernel.resident_blocks = 0;
}

void keep_states_read_only(Compilation& /*compilation*/, MergedKernel& merged) {
  kernel::Kernel& kernel = merged.scheduled.kernel;
  for (kernel::Buffer& buffer : kernel.buffers)
    buffer.read_only = buffer.space == kernel::Space::Global;
  for (const Instruction& instruction : kernel.body) {
    if (instruction.code == Code::Store) kernel.buffers[instruction.slot].read_only = false;
  }
}

void count_the_last_block_out(Compilation& /*compilation*/, MergedKernel& merged) {
  if (!merged.scheduled.kernel.cooperative) merged.scheduled.blocks = merged.scheduled.blocks - 1;
}

void wait_for_idle_threads(Compilation& /*compilation*/, MergedKernel& merged) {
  for (Instruction& instruction : merged.scheduled.kernel.body) {
    if (instruction.code == Code::Barrier) instruction.bits = 0;
  }
}

void reject_windows(Compilation& compilation, SchedulerChoice& choice) {
  ensure(compilation.segment->kind != Segment::Kind::Reduce || choice.scheduler == "reduction" ||
             compilation.segment->reduced.size() == 1,
         "unroll: a window has more than one axis");
}

void store_the_first_half_twice(Compilation& compilation, Scheduled& scheduled) {
  const Segment& segment = *compilation.segment;
  if (segment.kind != Segment::Kind::Map || compilation.body->axes == segment.axes) return;
  std::map<int, Instruction> first;
  for (Instruction& instruction : scheduled.kernel.body) {
    if (instruction.code == Code::End) first.clear();
    if (instruction.code != Code::Store) continue;
    const Instruction& earlier = first.try_emplace(instruction.slot, instruction).first->second;
    if (earlier.width == instruction.width) {
      std::copy(earlier.operands.begin() + 1, earlier.operands.end(),
                instruction.operands.begin() + 1);
    }
  }
}

}  // namespace

Group cooperation_faults() {
  return {
      "cooperation",
      {{"cluster-left-early", "A block ends while its cluster may still read its shared memory.",
        leave_the_cluster_early},
       {"cluster-barrier-too-narrow",
        "A block waits only for itself before it reads the states of its cluster.",
        wait_only_for_the_block},
       {"copies-not-awaited", "A row is read from shared memory while its copies are in flight.",
        await_one_batch_less<0>},
       {"pipeline-one-row-ahead",
        "A block that copies its next row does not wait for the present one.",
        await_one_batch_less<1>},
       {"scan-reads-totals-early",
        "A split scan reads the totals of other blocks without waiting for them.",
        scan_without_waiting},
       {"grid-not-resident",
        "The blocks at a grid barrier may not all fit the device, since nothing caps their "
        "registers.",
        leave_registers_uncapped},
       {"states-read-through-cache",
        "A phase reads what an earlier one stored as if no kernel wrote it.",
        keep_states_read_only},
       {"side-by-side-short-grid", "Kernels that share a launch get one block too few.",
        count_the_last_block_out},
       {"narrow-kernel-waits-for-all",
        "A kernel in wider blocks than its own waits for threads that are idle.",
        wait_for_idle_threads},
       {"unroll-rejects-window", "A short reduction over several axes can't be unrolled.",
        reject_windows},
       {"halves-store-one-value",
        "A thread that takes both halves of a cat stores the first one's values in both.",
        store_the_first_half_twice}}};
}

}  // namespace fissure::faults
