#include "compiler/shapes/neighbours.h"

#include <algorithm>
#include <bit>

#include "compiler/shapes/arguments.h"
#include "compiler/shapes/overlap.h"

namespace fissure {
namespace {

struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  int input = 0;
  bool is_target = false;
};

}  // namespace

std::vector<std::pair<int, int>> find_neighbours(const Fusion& fusion,
                                                 std::span<const Argument> arguments) {
  thread_local std::vector<Range> ranges;  // So that a cached call allocates nothing here.
  ranges.assign(arguments.size(), {});
  for (int i = 0; i < arguments.size(); ++i) {
    const auto* tensor = std::get_if<TensorRef>(&arguments[i]);
    if (tensor == nullptr || fusion.inputs()[i].on_host) continue;
    const auto begin = std::bit_cast<std::uintptr_t>(tensor->data);
    ranges[i] = {begin, begin + span_bytes(*tensor), i};
  }
  for (const Update& update : fusion.updates())
    ranges[input_number(fusion, update.target)].is_target = true;
  std::erase_if(ranges, [](const Range& range) { return range.begin == range.end; });
  std::ranges::sort(ranges, {}, &Range::begin);

  std::vector<std::pair<int, int>> pairs;
  for (auto a = ranges.begin(); a != ranges.end(); ++a) {
    for (auto b = a + 1; b != ranges.end() && b->begin < a->end; ++b) {
      if (a->is_target) pairs.emplace_back(a->input, b->input);
      if (b->is_target) pairs.emplace_back(b->input, a->input);
    }
  }
  return pairs;
}

}  // namespace fissure
