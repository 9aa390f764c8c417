#include "fuzz/triage/variations.h"

#include <algorithm>
#include <functional>

#include "case_format/data.h"
#include "case_format/speed_limit.h"
#include "fuzz/generator/call_shapes.h"
#include "fuzz/triage/properties.h"

namespace fissure::fuzz {
namespace {

using corpus::Call;
using corpus::Case;
using corpus::Data;
using corpus::TensorArgument;
using Placement = void (*)(Call&, TensorArgument&);

void contiguous(Call& /*call*/, TensorArgument& tensor) {
  tensor.strides = corpus::row_major_strides(tensor.sizes);
}

void at_the_start(Call& /*call*/, TensorArgument& tensor) { tensor.offset = 0; }

void apart(Call& call, TensorArgument& tensor) {
  call.storages.push_back(corpus::Storage(call.storages[tensor.storage]));
  tensor.storage = static_cast<int>(call.storages.size()) - 1;
}

void aligned(Call& /*call*/, TensorArgument& tensor) { tensor.offset *= 16; }

void transposed(Call& /*call*/, TensorArgument& tensor) {
  tensor.strides = corpus::row_major_strides(Dims(tensor.sizes.rbegin(), tensor.sizes.rend()));
  std::ranges::reverse(tensor.strides);
}

void with_gaps_between_rows(Call& /*call*/, TensorArgument& tensor) {
  Dims padded = tensor.sizes;
  if (!padded.empty()) ++padded.back();
  tensor.strides = corpus::row_major_strides(padded);
}

void with_gaps_between_elements(Call& call, TensorArgument& tensor) {
  contiguous(call, tensor);
  for (std::int64_t& stride : tensor.strides) stride *= 2;
}

void with_rows_expanded(Call& call, TensorArgument& tensor) {
  contiguous(call, tensor);
  if (tensor.strides.size() > 1) tensor.strides.front() = 0;
}

class Editor {
 public:
  explicit Editor(const Case& test_case) : case_(test_case) {}

  void edit(const std::function<void(Case&)>& change) {
    Case copy = case_;
    change(copy);
    if (fit_calls(copy)) edited.push_back(std::move(copy));
  }

  /// Changes argument number `only` in each call, or all arguments.
  void place(Placement change, std::optional<std::size_t> only = {}) {
    edit([&](Case& copy) {
      for (Call& call : copy.calls) {
        for (std::size_t i = 0; i < call.arguments.size(); ++i) {
          auto* tensor = std::get_if<TensorArgument>(&call.arguments[i]);
          if (tensor != nullptr && i == only.value_or(i)) change(call, *tensor);
        }
      }
    });
  }

  /// Integers stay as they are, since they may be indices.
  void refill(const Data& data) {
    edit([&](Case& copy) {
      for (Call& call : copy.calls) {
        for (std::uint64_t seed = 0; corpus::Storage & storage : call.storages) {
          if (!is_floating(part_of(storage.dtype))) continue;
          storage.data = converted(data, storage.dtype);
          storage.data.seed = seed++;
        }
      }
    });
  }

  std::vector<Case> edited;

 private:
  const Case& case_;
};

}  // namespace

bool fit_calls(Case& test_case) {
  for (Call& call : test_case.calls) {
    std::vector<corpus::Storage> used;
    std::map<int, int> numbers;
    for (corpus::Argument& argument : call.arguments) {
      auto* tensor = std::get_if<TensorArgument>(&argument);
      if (tensor == nullptr) continue;
      const auto [number, is_first] = numbers.emplace(tensor->storage, used.size());
      if (is_first) used.emplace_back(call.storages[tensor->storage]).elements = 0;
      tensor->storage = number->second;
      std::int64_t& elements = used[tensor->storage].elements;
      elements = std::max(elements, corpus::storage_needed(*tensor));
    }
    call.storages = std::move(used);
    if (!test_case.program && is_valid_call(test_case.fusion, call) == call.must_refuse)
      return false;
  }
  return !test_case.program || validity_of(test_case) == Validity::Defined;
}

std::vector<Case> removals_from(const Case& test_case) {
  Editor editor(test_case);
  for (const Placement change : {contiguous, at_the_start, apart}) editor.place(change);
  editor.refill({Data::Kind::Integers, 1, 9});
  editor.edit([](Case& copy) { copy.calls = {copy.calls.back()}; });
  editor.edit([](Case& copy) { copy.calls.resize(1); });
  editor.edit([](Case& copy) { copy.options.device.reset(); });
  for (const std::string& name : test_case.options.disabled)
    editor.edit([&](Case& copy) { copy.options.disabled.erase(name); });
  for (const std::string& name : test_case.options.forced)
    editor.edit([&](Case& copy) { copy.options.forced.erase(name); });
  for (const auto& entry : test_case.style) {
    // That one says what runs the case, and the target's remedies change it.
    if (entry.first == corpus::kSpeedLimitStyle) continue;  // It says what is judged.
    if (entry.first != "backend") editor.edit([&](Case& copy) { copy.style.erase(entry.first); });
  }
  add_graph_removals(test_case, editor.edited);
  return std::move(editor.edited);
}

std::vector<Case> amplified(const Case& test_case) {
  Editor editor(test_case);
  if (!properties_of(test_case).contains("data:extreme"))
    editor.refill({Data::Kind::Uniform, 1, 9});
  add_with_longer_axes(editor.edited.empty() ? test_case : Case(editor.edited.back()),
                       editor.edited);
  return std::move(editor.edited);
}

std::vector<Case> variations_of(const Case& test_case) {
  Editor editor(test_case);
  editor.edited = removals_from(test_case);
  editor.place(aligned);
  for (const Placement change :
       {transposed, with_gaps_between_rows, with_gaps_between_elements, with_rows_expanded}) {
    editor.place(change);
    for (std::size_t i = 0; i < test_case.calls.front().arguments.size(); ++i)
      editor.place(change, i);
  }
  add_graph_variations(test_case, editor.edited);
  return std::move(editor.edited);
}

}  // namespace fissure::fuzz
