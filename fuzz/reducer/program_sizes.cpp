// Edits of a program's sizes. Sizes that are equal are taken to belong together, and so perhaps are
// the literals that equal them.
#include <algorithm>
#include <set>

#include "case_format/data.h"
#include "fuzz/reducer/edits.h"

namespace fissure::fuzz {
namespace {

using corpus::TensorArgument;

// Indices into the axis stay in range.
void keep_below(corpus::Storage& storage, std::int64_t old_size, std::int64_t size) {
  if (storage.dtype != DType::I64) return;
  corpus::Data& data = storage.data;
  if (data.low >= 0 && data.high < static_cast<double>(old_size)) {
    data.high = std::min(data.high, static_cast<double>(size - 1));
    data.low = std::min(data.low, data.high);
  }
  for (Scalar& value : data.values) {
    auto* index = std::get_if<std::int64_t>(&value);
    if (index != nullptr && *index < old_size) *index %= size;
  }
}

bool has_gaps(const TensorArgument& tensor) {
  TensorArgument dense = tensor;
  close_gaps(dense);
  return corpus::storage_needed(dense) - dense.offset <
         corpus::storage_needed(tensor) - tensor.offset;
}

struct Resizing {
  bool with_literals;
  bool keeps_gaps;
};

void resize(Draft& draft, std::int64_t old_size, std::int64_t size, Resizing how) {
  for (DraftNode& node : draft.nodes) {
    for_each_tensor(node, [&](std::size_t call, TensorArgument& tensor) {
      keep_below(draft.calls[call].storages[tensor.storage], old_size, size);
      if (std::ranges::count(tensor.sizes, old_size) == 0) return;
      const bool keeps_strides = how.keeps_gaps && has_gaps(tensor);
      std::ranges::replace(tensor.sizes, old_size, size);
      if (!keeps_strides) close_gaps(tensor);
    });
  }
  for (corpus::Statement& statement : draft.program->statements) {
    for (corpus::TensorType& type : statement.types)
      std::ranges::replace(type.sizes, old_size, size);
    corpus::for_each_operand(statement, [&](corpus::Operand& operand) {
      if (how.with_literals && operand.integer() != nullptr && *operand.integer() == old_size)
        operand.number = size;
    });
  }
}

// Counted from the end, as broadcasting does.
void drop_axis(Draft& draft, std::size_t from_end) {
  for (DraftNode& node : draft.nodes) {
    for_each_tensor(node, [&](std::size_t, TensorArgument& tensor) {
      if (from_end >= tensor.sizes.size() || tensor.sizes.rbegin()[from_end] != 1) return;
      erase_chunk(tensor.strides, {tensor.sizes.size() - 1 - from_end, 1});
      erase_chunk(tensor.sizes, {tensor.sizes.size() - 1 - from_end, 1});
    });
  }
}

}  // namespace

Edits shrink_program_sizes(const Subject& subject) {
  std::set<std::int64_t, std::greater<>> sizes;
  std::size_t rank = 0;
  bool any_has_gaps = false;
  for (const DraftNode& node : subject.draft.nodes) {
    for_each_tensor(node, [&](std::size_t, const TensorArgument& tensor) {
      sizes.insert(tensor.sizes.begin(), tensor.sizes.end());
      rank = std::max(rank, tensor.sizes.size());
      any_has_gaps |= has_gaps(tensor);
    });
  }
  std::vector<Resizing> ways = {{false, false}, {true, false}};
  if (any_has_gaps) ways.insert(ways.end(), {{false, true}, {true, true}});
  Edits edits;
  for (const std::int64_t old_size : sizes) {
    constexpr std::int64_t kSmall = 8;  // Each step below a larger size would cost a compilation.
    for (const std::int64_t size :
         std::set<std::int64_t>{1, 2, old_size / 2, old_size <= kSmall ? old_size - 1 : 0}) {
      if (size < 1 || size >= old_size) continue;
      for (const Resizing how : ways)
        edits.emplace_back([=](Draft& draft) { resize(draft, old_size, size, how); });
    }
  }
  for (std::size_t from_end = rank; from_end-- > 0;)
    edits.emplace_back([=](Draft& draft) { drop_axis(draft, from_end); });
  return edits;
}

}  // namespace fissure::fuzz
