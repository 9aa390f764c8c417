#include "compiler/schedule/launches.h"

#include <algorithm>

#include "compiler/cost_model.h"
#include "compiler/hook.h"
#include "compiler/schedule/splice.h"

namespace fissure {
namespace {

using kernel::Kernel;

// A kernel tries so many groups, which keeps compile time linear.
constexpr int kGroupsTried = 8;
// Beyond this, NVRTC's time grows faster than the kernel.
constexpr std::size_t kMostInstructions = 12'000;
// Blocks that loop can't overlap one turn with the next, and lose a launch's time in about so many.
constexpr int kMostTurns = 4;

/// Calls `visit(buffer of the plan, whether the kernel may write it)`.
template <typename Visit>
void for_each_buffer(const Scheduled& scheduled, const Visit& visit) {
  auto number = scheduled.buffers.begin();
  for (const kernel::Buffer& buffer : scheduled.kernel.buffers) {
    if (buffer.space != kernel::Space::Global) continue;
    // The flag is only ever raised, in any order.
    if (const int used = *number++; used != kFlagBuffer) visit(used, !buffer.read_only);
  }
}

bool is_combine(const Scheduled& scheduled) { return scheduled.kernel.title == "combine"; }

/// Whether it has no needs of its own for a launch.
bool is_ordinary(const Kernel& kernel) {
  return kernel.cluster_blocks == 1 && !kernel.cooperative &&
         std::ranges::count(kernel.body, kernel::Code::AwaitCopies, &kernel::Instruction::code) ==
             0;
}

/// Whether one kernel can hold all of these. The sum of their blocks is the caller's to check.
bool fit_one_kernel(const Planning& planning, const std::vector<const Scheduled*>& parts) {
  std::size_t instructions = 0;
  std::size_t parameters = 1;
  std::int64_t shared_bytes = 0;
  for (const Scheduled* part : parts) {
    if (part->kernel.index_bits != parts[0]->kernel.index_bits) return false;
    instructions += part->kernel.body.size();
    parameters += part->buffers.size() + part->scalars.size() + 1;
    shared_bytes += kernel::shared_bytes(part->kernel);
  }
  return instructions <= kMostInstructions && 8 * parameters <= kernel::kParameterBytes &&
         shared_bytes <= planning.device.shared_bytes;
}

std::vector<const Scheduled*> parts_of(std::span<const Phase> phases) {
  std::vector<const Scheduled*> parts;
  for (const Phase& phase : phases) {
    for (const Scheduled& part : phase) parts.push_back(&part);
  }
  return parts;
}

/// The most blocks of so many threads whose numbers, and their threads', are indices.
std::int64_t most_blocks(const DeviceDescription& device, int threads) {
  return std::min(device.grid_blocks, device.index_limit / threads);
}

bool may_run_beside(const Planning& planning, Phase group, const Scheduled& scheduled) {
  std::vector<const Scheduled*> parts = parts_of({&group, 1});
  parts.push_back(&scheduled);
  if (!fit_one_kernel(planning, parts)) return false;
  const int threads = block_threads_for(parts);
  Size blocks;
  std::int64_t shared_bytes = 0;
  for (const Scheduled* part : parts) {
    // Threads that idle beside a narrow kernel take the place of others, unless there is room.
    if (idles_threads(part->kernel, threads) &&
        !ask(part->blocks * threads <= planning.resident_threads(), Topic::Cost)) {
      return false;
    }
    blocks = blocks + blocks_within(*part, threads);
    shared_bytes += kernel::shared_bytes(part->kernel);
  }
  // Each block has the shared memory of all, which must not cost it its neighbours.
  const auto resident = [&](std::int64_t bytes) {
    return cost::resident_blocks(planning.device, threads, cost::kCooperativeRegisters, bytes);
  };
  return 2 * resident(shared_bytes) >= resident(0) &&
         ask(blocks <= most_blocks(planning.device, threads), Topic::IndexWidth);
}

/// How many blocks of a kernel with these phases fit a multiprocessor, or 0 if it should not be
/// made. `points` are those of the first phase.
int residents_for(Planning& planning, std::span<const Phase> phases, Size points) {
  const std::vector<const Scheduled*> parts = parts_of(phases);
  if (!fit_one_kernel(planning, parts)) return 0;
  int registers = cost::kCooperativeRegisters;
  std::int64_t shared_bytes = 0;
  for (const Scheduled* part : parts) {
    if (!is_ordinary(part->kernel)) return 0;
    registers = std::max(registers, part->registers);
    shared_bytes += kernel::shared_bytes(part->kernel);
  }
  // On the GPU, a launch that starts early costs less than a barrier for which each phase has the
  // blocks of another. The barrier spares the host a launch, and that shows only in short kernels.
  if (!planning.switches.use(Pass::GridBarrier, [&] {
        return ask(points * 4 <= 2 * cost::launch_bytes(planning.device), Topic::Cost);
      })) {
    return 0;
  }
  const int threads = block_threads_for(parts);
  const int resident = cost::resident_blocks(planning.device, threads, registers, shared_bytes);
  const std::int64_t at_once = std::int64_t{resident} * planning.device.multiprocessors;
  for (const Phase& phase : phases) {
    const Size blocks = blocks_within(phase, threads);
    const int turns = &phase == phases.data() ? 1 : kMostTurns;
    if (!planning.switches.use(Pass::GridBarrier,
                               [&] { return ask(blocks <= at_once * turns, Topic::Cost); }) ||
        !ask(blocks + at_once <= planning.device.index_limit / threads, Topic::IndexWidth)) {
      return 0;
    }
  }
  return resident;
}

}  // namespace

std::vector<bool> segments_with_company(const Planning& planning,
                                        const Segmentation& segmentation) {
  std::vector<int> depths;
  std::map<int, int> by_step;
  std::map<int, int> counts;
  for (const Segment& segment : segmentation.segments) {
    int depth = 0;
    for (const Member& member : segment.members) {
      for (const Read& read : member.stage->reads) {
        if (const auto producer = by_step.find(read.step); producer != by_step.end())
          depth = std::max(depth, producer->second + 1);
      }
    }
    for (const Member& member : segment.members) by_step[member.stage->step] = depth;
    if (segment.kind != Segment::Kind::Library) ++counts[depth];
    depths.push_back(depth);
  }
  std::vector<bool> company;
  company.reserve(depths.size());
  for (const int depth : depths)
    company.push_back(counts[depth] > 1 && planning.switches.on(Pass::Horizontal));
  return company;
}

int Launches::earliest_group(const Scheduled& scheduled) {
  int earliest = after_libraries_;
  const auto follow = [&](int buffer, bool writes) {
    earliest = std::max({earliest, after_writes_[buffer], writes ? after_reads_[buffer] : 0});
  };
  for_each_buffer(scheduled, [&](int buffer, bool writes) {
    follow(buffer, writes);
    for (const auto& [input, overlap] : aliases_.overlapping(buffer)) follow(input, writes);
  });
  return earliest;
}

void Launches::note_accesses(const Scheduled& scheduled, int group) {
  for_each_buffer(scheduled, [&](int buffer, bool writes) {
    std::map<int, int>& after = writes ? after_writes_ : after_reads_;
    after[buffer] = std::max(after[buffer], group + 1);
    for (const auto& [input, overlap] : aliases_.overlapping(buffer))
      after[input] = std::max(after[input], group + 1);
  });
}

void Launches::add(Scheduled scheduled, Size points) {
  // At about four bytes a point, a launch adds less than a tenth to the time of a larger kernel.
  const bool is_open = planning_.switches.on(Pass::Horizontal) && is_ordinary(scheduled.kernel) &&
                       assume(points * 4 <= 10 * cost::launch_bytes(planning_.device), Topic::Cost);
  const int count = static_cast<int>(groups_.size());
  int number = is_open ? std::max(earliest_group(scheduled), count - kGroupsTried) : count;
  while (number < count && !(groups_[number].is_open &&
                             may_run_beside(planning_, groups_[number].kernels, scheduled))) {
    ++number;
  }
  if (number == count) groups_.push_back({.is_open = is_open});
  note_accesses(scheduled, number);
  groups_[number].points = groups_[number].points + points;
  groups_[number].kernels.push_back(std::move(scheduled));
}

void Launches::add(const Stage& library) {
  groups_.push_back({.library = &library});
  after_libraries_ = static_cast<int>(groups_.size());
}

std::vector<Work> Launches::finish() {
  std::vector<Work> work;
  for (std::size_t next = 0; next < groups_.size();) {
    Group& first = groups_[next++];
    if (first.library != nullptr) {
      work.emplace_back(first.library);
      continue;
    }
    std::vector<Phase> phases{first.kernels};
    int resident = 0;
    for (; next < groups_.size() && groups_[next].library == nullptr; ++next) {
      if (std::ranges::none_of(phases.back(), is_combine) &&
          std::ranges::none_of(groups_[next].kernels, is_combine))
        break;
      phases.emplace_back(groups_[next].kernels);
      const int with_it = residents_for(planning_, phases, first.points);
      if (with_it == 0) {
        phases.pop_back();
        break;
      }
      resident = with_it;
    }
    const std::size_t kernels = parts_of(phases).size();
    if (kernels == 1) {
      work.emplace_back(std::move(first.kernels[0]));
      continue;
    }
    if (kernels > phases.size()) planning_.features.insert("launch:side-by-side");
    if (phases.size() > 1) planning_.features.insert("launch:grid-barrier");
    planning_.explain([&] {
      return fmt::format(
          "launch {} runs {} kernels {}", work.size(), kernels,
          phases.size() == 1
              ? "side by side"
              : fmt::format("in {} phases, with grid barriers between them", phases.size()));
    });
    Scheduled merged = splice(planning_.device, aliases_, phases, resident);
    planning_.hook.show(MergedKernel{merged});
    if (planning_.verify) kernel::verify(merged.kernel);
    work.emplace_back(std::move(merged));
  }
  return work;
}

}  // namespace fissure
