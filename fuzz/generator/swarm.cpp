#include "fuzz/generator/swarm.h"

#include <algorithm>
#include <array>

#include "compiler/check.h"

namespace fissure::fuzz {
namespace {

struct TraitRow {
  std::string_view name;
  int percent;  // Of the cases.
};

// In the order of the enum.
constexpr TraitRow kTraits[] = {
    {"symbolic-sizes", 55},  {"symbolic-ones", 100},  {"runtime-scalars", 40},
    {"runtime-extents", 25}, {"scalar-ops", 25},      {"host-tensors", 12},
    {"empty-tensors", 12},   {"strided-inputs", 70},  {"expanded-inputs", 30},
    {"split-layouts", 20},   {"shared-storage", 30},  {"updates", 35},
    {"aliased-outputs", 30}, {"output-orders", 25},   {"special-values", 22},
    {"invalid-calls", 15},   {"compile-options", 50}, {"tiny-devices", 65},
    {"motifs", 20},
};
static_assert(std::size(kTraits) == static_cast<int>(Trait::Motifs) + 1);

constexpr auto kTraitNames = [] {
  std::array<std::string_view, std::size(kTraits)> names;
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = kTraits[i].name;
  return names;
}();

void check_range(std::string_view name, std::int64_t value, std::int64_t low, std::int64_t high) {
  if (value < low || value > high) {
    refuse("generator: {} must be from {} to {}, not {}", name, low, high, value);
  }
}

void check_settings(const GeneratorSettings& settings) {
  constexpr std::int64_t kMostElements = std::int64_t{1} << 32;
  check_range("max_ops", settings.max_ops, 1, kMaxOps);
  check_range("max_calls", settings.max_calls, 1, 1000);
  check_range("max_rank", settings.max_rank, 0, kMaxRank);
  check_range("max_elements", settings.max_elements, 1, kMostElements);
  check_range("large_percent", settings.large_percent, 0, 100);
  check_range("large_elements", settings.large_elements, 1, kMostElements);
  for (const auto& [key, values] : settings.styles) {
    if (values.empty()) refuse("generator: the style '{}' has no values", key);
  }
}

std::vector<DType> draw_dtypes(Choices& choices, const Swarm& swarm) {
  std::array weights = {24, 6, 6, 4, 4, 4, 2, 2, 1, 1, 1, 1, 1, 1};
  static_assert(weights.size() == std::size(kAllDTypes));
  for (std::size_t i = 0; i < weights.size(); ++i)
    weights[i] *= swarm.allows(kAllDTypes[i]) ? 1 : 0;
  std::vector<DType> dtypes(2, kAllDTypes[choices.weighted(weights)]);
  for (int more = choices.weighted({5, 3, 1, 1}); more > 0; --more) {
    dtypes.push_back(kAllDTypes[choices.weighted(weights)]);
  }
  return dtypes;
}

int draw_op_count(Choices& choices, int most) {
  const std::array ends = {0, 3, 8, 16, 32, std::max(most, 33)};
  std::array weights = {24, 40, 23, 9, 4};
  for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= ends[i] < most ? 1 : 0;
  const int band = choices.weighted(weights);
  return static_cast<int>(choices.between(ends[band] + 1, std::min(ends[band + 1], most)));
}

void draw_scale(Choices& choices, Swarm& swarm) {
  const GeneratorSettings& settings = swarm.settings;
  swarm.ops = draw_op_count(choices, settings.max_ops);
  const auto calls = choices.between(1, settings.max_calls);
  swarm.calls = static_cast<int>(std::min(calls, choices.between(1, settings.max_calls)));
  swarm.max_rank = std::min(settings.max_rank, kUsualMaxRank);
  swarm.rank = std::min(swarm.max_rank, 1 + choices.weighted({11, 35, 33, 14, 5, 2}));
  if (settings.max_rank > kUsualMaxRank && choices.percent(3)) {
    swarm.max_rank = settings.max_rank;
    swarm.rank = static_cast<int>(choices.between(kUsualMaxRank + 1, swarm.max_rank));
  }
  if (choices.percent(settings.large_percent)) {
    // The reference takes its time over these, op by op and call by call.
    swarm.most_elements = settings.large_elements;
    swarm.elements = swarm.most_elements >> choices.below(3);
    swarm.ops = std::min(swarm.ops, 12);
    swarm.calls = std::min(swarm.calls, 2);
  } else {
    swarm.elements = settings.max_elements >> (8 - 2 * choices.weighted({15, 30, 32, 17, 6}));
    swarm.elements = std::max(swarm.elements, std::min<std::int64_t>(settings.max_elements, 12));
    swarm.most_elements = std::min(settings.max_elements, 4 * swarm.elements);
  }
  swarm.elements = std::max<std::int64_t>(swarm.elements, 1);
  swarm.granule = choices.one_of({1, 1, 2, 2, 4, 4, 8, 3, 6});
}

DeviceDescription draw_tiny_device(Choices& choices) {
  DeviceDescription device;
  device.multiprocessors = choices.one_of({1, 2, 2, 3, 4, 8, 16});
  device.block_threads = choices.one_of({32, 32, 64, 64, 128, 256});
  device.threads_per_multiprocessor = device.block_threads * choices.one_of({1, 2, 4});
  if (choices.percent(35))
    device.shared_bytes = choices.one_of({8192, 4096, 2048, 1024, 256, 64, 0});
  if (choices.percent(50)) device.row_registers = choices.one_of({16, 8, 4, 2, 1});
  if (choices.percent(30)) device.grid_blocks = choices.one_of({16, 7, 4, 3, 2, 1});
  if (choices.percent(30)) device.index_limit = choices.one_of({4095, 1023, 255, 127, 63, 15, 1});
  device.opt_in_shared_bytes = device.shared_bytes * choices.one_of({0, 1, 4});
  device.cluster_blocks = choices.one_of({1, 2, 4, 4, 8, 16});
  if (choices.percent(60)) device.cache_bytes = choices.one_of({4096, 256, 0});
  return device;
}

}  // namespace

std::span<const std::string_view> trait_names() { return kTraitNames; }

std::optional<Trait> trait_named(std::string_view name) {
  const auto* found = std::ranges::find(kTraitNames, name);
  if (found == kTraitNames.end()) return std::nullopt;
  return static_cast<Trait>(found - kTraitNames.begin());
}

Swarm draw_swarm(Choices& choices, const GeneratorSettings& settings) {
  check_settings(settings);
  Swarm swarm{settings};
  draw_scale(choices, swarm);
  for (std::size_t i = 0; i < std::size(kTraits); ++i) {
    swarm.traits[i] = swarm.allows(static_cast<Trait>(i)) && choices.percent(kTraits[i].percent);
  }
  swarm.dtypes = draw_dtypes(choices, swarm);
  swarm.exact = !choices.percent(35);
  swarm.reuse_percent = choices.one_of({30, 55, 85});
  swarm.branch_percent = choices.one_of({10, 25, 55});
  if (swarm.has(Trait::SymbolicSizes)) swarm.symbolic_percent = choices.one_of({0, 50, 100, 100});
  return swarm;
}

Options draw_options(Choices& choices, const Swarm& swarm) {
  Options options;
  if (swarm.has(Trait::TinyDevices)) options.device = draw_tiny_device(choices);
  if (!swarm.has(Trait::CompileOptions)) return options;
  const int disabled_percent = choices.one_of({0, 0, 8, 20, 50});
  const int forced_percent = choices.one_of({0, 35, 65, 100});
  for (const Switch& option : switches()) {
    if (choices.percent(disabled_percent)) {
      options.disabled.emplace(option.name);
    } else if (option.forceable && choices.percent(forced_percent)) {
      options.forced.emplace(option.name);
    }
  }
  return options;
}

}  // namespace fissure::fuzz
