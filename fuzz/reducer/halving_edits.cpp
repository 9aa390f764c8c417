// Edits that remove half of the results or ops at once, then a quarter, and so on. A failure that
// needs few of them is cornered in a number of attempts that grows with the logarithm of the graph.
#include <algorithm>
#include <ranges>

#include "fuzz/reducer/stand_ins.h"

namespace fissure::fuzz {
namespace {

std::span<const Value> ops_in(const Subject& subject, Chunk chunk) {
  return std::span(subject.ops).subspan(chunk.first, chunk.count);
}

// The run is over the unused values, the outputs and the updates, as if they were one list.
void erase_results(Draft& draft, Chunk chunk) {
  std::size_t position = 0;
  const auto erase_from = [&](auto& items) {
    const std::size_t start = std::exchange(position, position + items.size());
    const std::size_t first = std::clamp(chunk.first, start, position);
    erase_chunk(items,
                {first - start, std::clamp(chunk.first + chunk.count, start, position) - first});
  };
  erase_from(draft.unused);
  erase_from(draft.outputs);
  erase_from(draft.updates);
}

bool can_replace(const Subject& subject, Value value, Value other) {
  const Node& a = subject.draft[value];
  const Node& b = subject.draft[other];
  return a.dtype == b.dtype && a.is_scalar == b.is_scalar && a.rank() == b.rank() &&
         std::ranges::all_of(subject.shapes, [&](const std::vector<Concrete>& shapes) {
           return shapes.empty() ? a.shape == b.shape
                                 : shapes[value.id].sizes == shapes[other.id].sizes;
         });
}

// What comes before the ops stays joined to what comes after: each gives way to an earlier value of
// its dtype and sizes. An op that has none stays.
void bypass(const Subject& subject, Draft& draft, std::span<const Value> ops) {
  constexpr int kFurthest = 8;  // Along first operands, past ops that stay.
  Replacements earlier;
  const auto resolved = [&](Value value) {
    const auto found = earlier.find(value);
    return found == earlier.end() ? value : found->second;
  };
  for (const Value value : ops) {
    for (const Value operand : subject.draft[value].operands) {
      Value other = resolved(operand);
      for (int depth = 0; depth < kFurthest; ++depth) {
        if (can_replace(subject, value, other)) earlier.try_emplace(value, other);
        if (other < ops.front() || subject.draft[other].operands.empty()) break;
        other = resolved(subject.draft[other].operands[0]);
      }
    }
  }
  replace_uses(draft, earlier);
}

// What the ops read is returned, and what read them reads new inputs, so all other ops stay.
void cut_out(const Subject& subject, Draft& draft, std::span<const Value> ops) {
  const auto is_cut = [&](Value value) { return std::ranges::binary_search(ops, value); };
  std::erase_if(draft.unused, is_cut);
  std::erase_if(draft.outputs, [&](const Output& output) { return is_cut(output.value); });
  std::vector<Value> scalars;
  std::vector<Value> tensors;
  for (const Value value : ops) (draft[value].is_scalar ? scalars : tensors).push_back(value);
  freeze(subject, draft, scalars);
  turn_into_inputs(subject, draft, tensors);

  std::vector<bool> live = live_nodes(draft);
  for (const Value value : std::views::reverse(subject.ops)) {
    if (!live[value.id] && (is_cut(value) || draft[value].is_scalar)) continue;
    if (!live[value.id]) draft.outputs.push_back({value});
    for (const Value operand : draft[value].operands) live[operand.id] = true;
  }
}

}  // namespace

Edits drop_results(const Subject& subject) {
  const Draft& best = subject.draft;
  Edits edits;
  for (const Chunk chunk : halves(best.unused.size() + best.outputs.size() + best.updates.size()))
    edits.emplace_back([=](Draft& draft) { erase_results(draft, chunk); });
  return edits;
}

Edits remove_runs_of_ops(const Subject& subject) {
  Edits edits;
  for (const Chunk chunk : halves(subject.ops.size())) {
    for (const auto remove : {cut_out, bypass}) {
      edits.emplace_back([&subject, remove, chunk](Draft& draft) {
        remove(subject, draft, ops_in(subject, chunk));
      });
    }
  }
  return edits;
}

}  // namespace fissure::fuzz
