#include "fuzz/speed/large_cases.h"

#include "compiler/graph/op_table.h"
#include "fuzz/speed/floor.h"
#include "fuzz/speed/judge_speed.h"

namespace fissure::fuzz {
namespace {

// A tensor of f32 is then larger than any L2 cache, as is one with a quarter of the elements.
constexpr std::int64_t kMostElements = std::int64_t{1} << 26;

// So that a job for each core fits on one GPU.
constexpr double kMostStorageBytes = 1 << 30;

}  // namespace

GeneratorSettings for_timing(GeneratorSettings settings) {
  settings.large_percent = 100;
  settings.large_elements = kMostElements;
  settings.max_calls = 1;
  settings.without.insert({Trait::EmptyTensors, Trait::HostTensors, Trait::SpecialValues,
                           Trait::InvalidCalls, Trait::CompileOptions, Trait::TinyDevices,
                           Trait::ScalarOps, Trait::SplitLayouts});
  if (settings.ops.empty()) {
    for (const OpInfo& op : all_ops()) {
      if (op.family != Family::Leaf) settings.ops.insert(op.op);
    }
  }
  std::erase_if(settings.ops, [](Op op) { return info(op).family == Family::Library; });
  // A target's styles are other spellings of the same work.
  settings.styles.clear();
  return settings;
}

bool is_worth_timing(const corpus::Case& test_case) {
  const corpus::Call& call = test_case.calls.at(0);
  double stored = 0;
  for (const corpus::Storage& storage : call.storages)
    stored += static_cast<double>(storage.elements) * size_of(storage.dtype);
  const Floor floor = floor_of(test_case.fusion, call);
  // It has room to lose an operand or two while it is reduced.
  return stored <= kMostStorageBytes && floor.traffic >= 4 * kLeastTimedBytes;
}

}  // namespace fissure::fuzz
