#include "compiler/cost_model.h"

#include <cmath>

#include "compiler/kernel/occupancy.h"

namespace fissure::cost {
namespace {

// Multiprocessors lie at different distances from memory, so the last blocks end over about this
// share of a block's life, in which the device is not full.
constexpr double kRaggedEnd = 0.2;

// The blocks of a multiprocessor hide each other's waits, so a wave takes the longest of three
// times: one block's alone, that of all bytes, and that of all instructions. Where they are close,
// blocks queue for memory and for the schedulers by turns, which the cubic mean stands for.
double wave(const DeviceDescription& device, const BlockWork& work, double blocks) {
  const double on_average = blocks / device.multiprocessors;
  const double on_the_fullest = std::ceil(on_average);
  const double bytes = work.memory_bytes + work.cache_bytes;
  const double issue = work.instructions * work.threads / kInstructions;

  const double alone = work.latency + bytes / kPortBytes +
                       std::max(issue, work.instructions * kDependentInstruction);
  const double moving =
      std::max({on_average * work.memory_bytes / kMemoryBytes, on_average * bytes / kCacheBytes,
                on_the_fullest * bytes / kPortBytes});
  const double issuing = on_the_fullest * (issue + work.start);
  return std::cbrt(alone * alone * alone + moving * moving * moving + issuing * issuing * issuing);
}

}  // namespace

int resident_blocks(const DeviceDescription& device, int threads, int registers,
                    std::int64_t shared_bytes) {
  // Each of four schedulers has a quarter of the registers, and hands them to its warps in eights.
  const int warps = kernel::kMultiprocessorRegisters / 4 / ((registers + 7) / 8 * 8 * 32) * 4;
  return std::min(warps * 32 / threads, kernel::resident_blocks(device, threads, shared_bytes));
}

// A cluster lies within one GPC, and GPCs differ in size: about an eighth of the places is left
// over. Pairs always fit, since multiprocessors come in pairs.
std::int64_t resident_clusters(const DeviceDescription& device, int resident_blocks,
                               int cluster_blocks) {
  const std::int64_t places = std::int64_t{resident_blocks} * device.multiprocessors;
  return std::max<std::int64_t>((cluster_blocks > 2 ? places * 7 / 8 : places) / cluster_blocks, 1);
}

double cycles(const DeviceDescription& device, const BlockWork& work, double blocks,
              double at_once) {
  const double full_waves = std::floor(blocks / at_once);
  const double rest = blocks - full_waves * at_once;
  const double full = full_waves > 0 ? wave(device, work, at_once) : 0;
  const double last = rest > 0 ? wave(device, work, rest) : 0;
  return full_waves * full + last + kRaggedEnd * std::max(full, last);
}

}  // namespace fissure::cost
