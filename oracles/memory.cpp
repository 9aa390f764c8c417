#include "oracles/memory.h"

#include <algorithm>
#include <array>

#include "compiler/check.h"

namespace fissure::oracles {
namespace {

/// In elements, from the first to just past the last. The view is not empty.
std::int64_t span_of(const View& view) {
  std::int64_t span = 1;
  for (std::size_t axis = 0; axis < view.sizes.size(); ++axis) {
    span += (view.sizes[axis] - 1) * view.strides[axis];
  }
  return span;
}

/// The same memory, without the axes that only repeat it.
View without_zero_strides(View view) {
  for (std::size_t axis = 0; axis < view.sizes.size(); ++axis) {
    if (view.strides[axis] == 0) view.sizes[axis] = 1;
  }
  return view;
}

/// Whether each stride steps over all the smaller ones, so that no element can repeat.
bool strides_nest(const View& view) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < view.sizes.size(); ++axis) {
    if (view.sizes[axis] > 1) axes.emplace_back(view.strides[axis], view.sizes[axis]);
  }
  std::sort(axes.begin(), axes.end());
  std::int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return false;
    reach += (size - 1) * stride;
  }
  return true;
}

}  // namespace

Inputs arguments_of(const corpus::Call& call) {
  Inputs inputs;
  for (const corpus::Argument& argument : call.arguments) {
    const auto* tensor = std::get_if<corpus::TensorArgument>(&argument);
    if (tensor == nullptr) {
      inputs.arguments.emplace_back(std::get<Scalar>(argument));
      continue;
    }
    if (tensor->storage < 0 || tensor->storage >= call.storages.size()) {
      refuse("argument {} names storage {}, of {}", inputs.arguments.size(), tensor->storage,
             call.storages.size());
    }
    inputs.arguments.emplace_back(View{tensor->storage, call.storages[tensor->storage].dtype,
                                       tensor->sizes, tensor->strides, tensor->offset});
  }
  return inputs;
}

Inputs inputs_of(const corpus::Call& call) {
  Inputs inputs = arguments_of(call);
  for (const corpus::Storage& storage : call.storages) {
    const std::size_t bytes = storage.elements * size_of(storage.dtype);
    corpus::fill(storage, inputs.owned.emplace_back(new std::byte[bytes]).get());
    inputs.buffers.emplace_back(inputs.owned.back().get(), bytes);
  }
  return inputs;
}

bool fits(const View& view, std::size_t bytes) {
  const auto negative = [](std::int64_t x) { return x < 0; };
  if (view.sizes.size() != view.strides.size() || view.sizes.size() > kMaxRank ||
      std::any_of(view.sizes.begin(), view.sizes.end(), negative)) {
    return false;
  }
  if (std::count(view.sizes.begin(), view.sizes.end(), 0) > 0) return true;
  if (view.offset < 0 || std::any_of(view.strides.begin(), view.strides.end(), negative)) {
    return false;
  }
  // These numbers may be a target's garbage, so the sum must not overflow.
  long double end = view.offset + 1.0L;
  for (std::size_t axis = 0; axis < view.sizes.size(); ++axis) {
    end += static_cast<long double>(view.sizes[axis] - 1) * view.strides[axis];
  }
  return end * size_of(view.dtype) <= bytes;
}

bool share_memory(const View& a, const View& b) {
  if (a.buffer != b.buffer || element_count(a.sizes) == 0 || element_count(b.sizes) == 0) {
    return false;
  }
  // Elements are aligned, so a small one lies wholly in or out of a large one.
  const int unit = std::max(size_of(a.dtype), size_of(b.dtype));
  const auto cell = [unit](const View& view, std::int64_t offset) {
    return offset * size_of(view.dtype) / unit;
  };
  const auto ends_of = [&](const View& view) {
    return std::array{cell(view, view.offset), cell(view, view.offset + span_of(view) - 1)};
  };
  const std::array a_ends = ends_of(a);
  const std::array b_ends = ends_of(b);
  const std::int64_t first = std::max(a_ends[0], b_ends[0]);
  const std::int64_t last = std::min(a_ends[1], b_ends[1]);
  if (first > last) return false;
  if (std::ranges::find_first_of(a_ends, b_ends) != a_ends.end()) return true;

  std::vector<bool> taken(last - first + 1);
  bool shared = false;
  for_each_offset(without_zero_strides(a), [&](std::int64_t offset) {
    if (const auto at = cell(a, offset); at >= first && at <= last) taken[at - first] = true;
  });
  for_each_offset(without_zero_strides(b), [&](std::int64_t offset) {
    if (const auto at = cell(b, offset); at >= first && at <= last) shared |= taken[at - first];
  });
  return shared;
}

bool repeats_elements(const View& view) {
  if (element_count(view.sizes) == 0 || strides_nest(view)) return false;
  if (element_count(view.sizes) > span_of(view)) return true;
  std::vector<bool> taken(span_of(view));
  bool repeats = false;
  for_each_offset(view.sizes, view.strides, 0, [&](std::int64_t offset) {
    repeats |= taken[offset];
    taken[offset] = true;
  });
  return repeats;
}

}  // namespace fissure::oracles
