#include "compiler/schedule/splice.h"

#include <algorithm>

#include "compiler/kernel/builder.h"

namespace fissure {
namespace {

using kernel::Code;
using kernel::Kernel;
using kernel::Reg;

int packed_blocks(const Kernel& part, int threads) {
  const bool packs = threads % part.block_threads == 0 && kernel::shared_bytes(part) == 0 &&
                     std::ranges::count(part.body, Code::Barrier, &kernel::Instruction::code) == 0;
  return packs ? threads / part.block_threads : 1;
}

class Splicer {
 public:
  Splicer(const Aliases& aliases, std::span<const Scheduled* const> parts, std::string title)
      : builder_(std::move(title), block_threads_for(parts)),
        index_bits_(parts[0]->kernel.index_bits) {
    for (const Scheduled* part : parts) {
      auto number = part->buffers.begin();
      for (const kernel::Buffer& buffer : part->kernel.buffers) {
        if (buffer.space != kernel::Space::Global) continue;
        const int used = *number++;
        if (buffer.read_only) continue;
        written_.insert(used);
        if (used == kFlagBuffer) continue;
        for (const auto& [input, overlap] : aliases.overlapping(used)) written_.insert(input);
      }
    }
  }

  Scheduled side_by_side(Phase phase) {
    emit_block(phase, builder_.index(Code::BlockIndex));
    return finish(blocks_within(phase, builder_.threads()));
  }

  Scheduled in_phases(std::span<const Phase> phases, int resident_blocks,
                      std::int64_t most_blocks) {
    builder_.set_resident_blocks(resident_blocks);
    Size widest;
    for (const Phase phase : phases)
      widest = max_of(widest, blocks_within(phase, builder_.threads()));
    const Size grid = min_of(widest, most_blocks);
    for (const Phase& phase : phases) {
      if (&phase != phases.data()) builder_.grid_barrier();
      const Size blocks = blocks_within(phase, builder_.threads());
      const Reg first = builder_.index(Code::BlockIndex);
      if (assume(blocks <= most_blocks, Topic::Cost)) {
        emit_block(phase, first);
        continue;
      }
      const Reg stop = size(blocks);
      emit_block(phase, builder_.begin_loop(first, stop, size(grid)));
      const auto shares = [](const Scheduled& part) {
        return kernel::shared_bytes(part.kernel) > 0;
      };
      if (std::ranges::any_of(phase, shares)) builder_.barrier();
      builder_.end();
    }
    return finish(grid);
  }

 private:
  Scheduled finish(Size blocks) {
    spliced_.kernel = builder_.finish();
    spliced_.kernel.index_bits = index_bits_;
    spliced_.blocks = blocks;
    return std::move(spliced_);
  }

  Reg scalar(kernel::Type type, Size value) {
    spliced_.scalars.push_back(value);
    return builder_.parameter(builder_.add_parameter(type));
  }

  Reg size(Size value) {
    return value.is_literal() ? builder_.integer(value.literal)
                              : scalar(kernel::Type::Index, value);
  }

  void emit_block(Phase phase, Reg block) {
    Size start;
    for (const Scheduled& part : phase) {
      const int threads = part.kernel.block_threads;
      const int packed = packed_blocks(part.kernel, builder_.threads());
      Reg thread = builder_.index(Code::ThreadIndex);
      Reg own = builder_.compute(Op::Sub, {block, size(start)});
      Reg runs = builder_.compute(Op::Ge, {own, builder_.integer(0)});
      if (packed > 1) {
        const Reg place = builder_.index(Code::Quotient, {thread, builder_.integer(threads)});
        own = builder_.compute(Op::Add,
                               {builder_.compute(Op::Mul, {own, builder_.integer(packed)}), place});
        thread = builder_.index(Code::Residue, {thread, builder_.integer(threads)});
      }
      const bool is_narrow = idles_threads(part.kernel, builder_.threads());
      if (is_narrow)
        runs = builder_.both(runs, builder_.compute(Op::Lt, {thread, builder_.integer(threads)}));
      builder_.begin_if(builder_.both(runs, builder_.compute(Op::Lt, {own, size(part.blocks)})));
      std::vector<Reg> parameters(part.scalars.size());
      for (std::size_t i = 0; i < parameters.size(); ++i)
        parameters[i] = scalar(part.kernel.parameters[i], part.scalars[i]);
      builder_.splice(part.kernel, add_buffers(part), parameters, thread, own, is_narrow);
      builder_.end();
      start = start + blocks_within(part, builder_.threads());
    }
  }

  /// What one part only reads, another may write.
  std::vector<int> add_buffers(const Scheduled& part) {
    std::vector<int> slots;
    auto number = part.buffers.begin();
    for (kernel::Buffer buffer : part.kernel.buffers) {
      if (buffer.space == kernel::Space::Global) {
        buffer.read_only = !written_.contains(*number);
        spliced_.buffers.push_back(*number++);
      }
      slots.push_back(builder_.add_buffer(buffer));
    }
    return slots;
  }

  kernel::Builder builder_;
  int index_bits_;
  std::set<int> written_;
  Scheduled spliced_;
};

}  // namespace

int block_threads_for(std::span<const Scheduled* const> parts) {
  int threads = 0;
  for (const Scheduled* part : parts) threads = std::max(threads, part->kernel.block_threads);
  return threads;
}

bool idles_threads(const Kernel& part, int threads) {
  return packed_blocks(part, threads) * part.block_threads < threads;
}

Size blocks_within(const Scheduled& part, int threads) {
  return ceil_div(part.blocks, packed_blocks(part.kernel, threads));
}

Size blocks_within(Phase phase, int threads) {
  Size blocks;
  for (const Scheduled& part : phase) blocks = blocks + blocks_within(part, threads);
  return blocks;
}

Scheduled splice(const DeviceDescription& device, const Aliases& aliases,
                 std::span<const Phase> phases, int resident_blocks) {
  std::vector<const Scheduled*> parts;
  for (const Phase phase : phases) {
    for (const Scheduled& part : phase) parts.push_back(&part);
  }
  if (phases.size() == 1) return Splicer(aliases, parts, "side_by_side").side_by_side(phases[0]);
  const std::int64_t most_blocks =
      std::min(std::int64_t{resident_blocks} * device.multiprocessors, device.grid_blocks);
  return Splicer(aliases, parts, parts[0]->kernel.title + "_in_phases")
      .in_phases(phases, resident_blocks, most_blocks);
}

}  // namespace fissure
