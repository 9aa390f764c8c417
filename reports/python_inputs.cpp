#include "reports/python_inputs.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "case_format/data.h"
#include "case_format/spelling.h"
#include "reports/python_source.h"

namespace fissure::reports::python {
namespace {

using corpus::Call;
using corpus::Data;
using corpus::Storage;
using corpus::TensorArgument;

/// A storage of up to this many elements is written out, which reads better than its recipe.
constexpr std::int64_t kMaxListed = 24;

constexpr std::string_view kTorchData =
    R"(def data(kind, n, dtype, low, high, seed, special=(), device=device):
    """n numbers from low to high, hashed from their positions."""
    h = torch.arange(n, device=device) + seed * 0x9E3779B9 % 2**32
    for _ in range(2):
        h = (h ^ h >> 16) * 0x45D9F3B % 2**32
    h ^= h >> 16
    u = h.double() / 2**32
    x = (low + ((u * (high - low + 1)).floor() if kind == "integers" else u * (high - low))).to(dtype)
    if special:
        x = torch.where(h % 8 == 0, x.new_tensor(special)[h // 8 % len(special)], x)
    x.recipe = (kind, low, high, seed)  # For `fissure import`.
    return x


)";

constexpr std::string_view kNumPyData = R"(def data(kind, n, dtype, low, high, seed, special=()):
    """n numbers from low to high, hashed from their positions."""
    h = np.arange(n) + seed * 0x9E3779B9 % 2**32
    for _ in range(2):
        h = (h ^ h >> 16) * 0x45D9F3B % 2**32
    h ^= h >> 16
    u = h / 2**32
    x = low + (np.floor(u * (high - low + 1)) if kind == "integers" else u * (high - low))
    x = (x.astype(np.float32) if np.dtype(dtype).itemsize <= 2 else x).astype(dtype)
    if special:
        x = np.where(h % 8 == 0, np.array(special, dtype)[h // 8 % len(special)], x)
    return x


)";

constexpr std::string_view kNumPyView = R"(def view(storage, sizes, strides, offset=0):
    if 0 in sizes:
        return np.empty(sizes, storage.dtype)
    steps = [stride * storage.itemsize for stride in strides]
    return np.ndarray(sizes, storage.dtype, storage.view(np.uint8), offset * storage.itemsize, steps)


)";

bool needs_recipe(const Storage& storage) {
  return storage.data.kind != Data::Kind::Values &&
         storage.elements * part_count(storage.dtype) > kMaxListed;
}

std::string numbers(const std::vector<Scalar>& values, DType dtype) {
  constexpr std::size_t kWidth = 88;
  std::string text;
  std::size_t line_start = 0;
  for (const Scalar& value : values) {
    if (text.size() - line_start > kWidth) {
      line_start = (text += ",\n        ").size();
    } else if (!text.empty()) {
      text += ", ";
    }
    text += number(value, dtype);
  }
  return "[" + text + "]";
}

std::string storage_expression(Arrays arrays, const Storage& storage, bool on_host) {
  const auto& [dtype, elements, data] = storage;
  if (is_complex(dtype)) {
    return fmt::format("{}.view({})",
                       storage_expression(arrays, corpus::as_parts(storage), on_host),
                       dtype_in(arrays, dtype));
  }
  const bool is_torch = arrays == Arrays::Torch;
  if (needs_recipe(storage)) {
    std::string text = fmt::format("data(\"{}\", {}, {}, {}, {}, seed={}",
                                   corpus::kRecipeNames[static_cast<int>(data.kind)], elements,
                                   dtype_in(arrays, dtype), number(data.low, DType::F64),
                                   number(data.high, DType::F64), data.seed);
    if (data.kind == Data::Kind::Special) {
      text += ", special=" + numbers(corpus::special_values(dtype), dtype);
    }
    return text + (on_host && is_torch ? ", device=\"cpu\")" : ")");
  }
  std::vector<Scalar> values(elements <= kMaxListed ? elements
                                                    : std::min(elements, std::ssize(data.values)));
  if (data.kind == Data::Kind::Values && !data.values.empty()) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = data.values[i % data.values.size()];
  } else {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = corpus::element_at(storage, i);
  }
  if (!is_torch) {
    const std::string text =
        fmt::format("np.array({}, {})", numbers(values, dtype), dtype_in(arrays, dtype));
    return values.size() == elements ? text : fmt::format("np.resize({}, {})", text, elements);
  }
  std::string text = fmt::format("torch.tensor({}, dtype={}, device={})", numbers(values, dtype),
                                 torch_dtype(dtype), on_host ? "\"cpu\"" : "device");
  if (values.size() == elements) return text;
  text += fmt::format(".repeat({})", (elements - 1) / values.size() + 1);
  return elements % values.size() == 0 ? text : fmt::format("{}[:{}].clone()", text, elements);
}

bool is_whole_storage(const Call& call, const TensorArgument& tensor) {
  return tensor.offset == 0 && tensor.strides == corpus::row_major_strides(tensor.sizes) &&
         corpus::element_count(tensor.sizes) == call.storages[tensor.storage].elements;
}

std::string tensor_expression(Arrays arrays, const Call& call, const TensorArgument& tensor,
                              const std::string& storage) {
  const auto& [number, sizes, strides, offset] = tensor;
  const bool is_whole = is_whole_storage(call, tensor);
  if (is_whole && sizes.size() == 1) return storage;
  const std::string geometry = fmt::format("{}, {}{}", tuple(sizes), tuple(strides),
                                           offset == 0 ? "" : fmt::format(", {}", offset));
  if (arrays == Arrays::Torch) return fmt::format("{}.as_strided({})", storage, geometry);
  return is_whole ? fmt::format("{}.reshape({})", storage, tuple(sizes))
                  : fmt::format("view({}, {})", storage, geometry);
}

}  // namespace

std::string dtype_in(Arrays arrays, DType dtype) {
  if (arrays == Arrays::Torch) return torch_dtype(dtype);
  const std::string_view bare = corpus::torch_name(dtype);
  const bool is_extension = dtype == DType::BF16 || bare.starts_with("float8");
  return fmt::format("{}.{}{}", is_extension ? "ml_dtypes" : "np", bare,
                     dtype == DType::Bool ? "_" : "");
}

std::string imports_for(Arrays arrays, const corpus::Case& test_case) {
  if (arrays == Arrays::Torch) return "import torch\n";
  const bool extends = std::ranges::any_of(test_case.fusion.nodes(), [&](const Node& node) {
    return dtype_in(arrays, node.dtype).starts_with("ml_dtypes");
  });
  return std::string(extends ? "import ml_dtypes\n" : "") + "import numpy as np\n";
}

std::string input_helpers(Arrays arrays, const std::vector<const Call*>& calls) {
  bool has_recipes = false;
  bool has_views = false;
  for (const Call* call : calls) {
    has_recipes |= std::ranges::any_of(call->storages, needs_recipe);
    has_views |= std::ranges::any_of(call->arguments, [&](const corpus::Argument& argument) {
      const auto* tensor = std::get_if<TensorArgument>(&argument);
      return tensor != nullptr && !is_whole_storage(*call, *tensor);
    });
  }
  if (arrays == Arrays::Torch) return std::string(has_recipes ? kTorchData : "");
  return fmt::format("{}{}", has_recipes ? kNumPyData : "", has_views ? kNumPyView : "");
}

std::string inputs(Arrays arrays, const corpus::Case& test_case, const Call& call, int named) {
  const Fusion& fusion = test_case.fusion;
  std::vector<int> users(call.storages.size());
  std::vector<bool> on_host(call.storages.size());
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<TensorArgument>(&call.arguments[i])) {
      ++users[tensor->storage];
      if (i < fusion.inputs().size() && fusion.inputs()[i].on_host) on_host[tensor->storage] = true;
    }
  }
  std::string text;
  Words storages;
  for (std::size_t i = 0; i < users.size(); ++i) {
    storages.push_back(storage_expression(arrays, call.storages[i], on_host[i]));
    if (users[i] < 2 && i != named) continue;
    text += fmt::format("storage{} = {}\n", i, storages[i]);
    storages[i] = fmt::format("storage{}", i);
  }
  text += "inputs = [\n";
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const auto* scalar = std::get_if<Scalar>(&call.arguments[i]);
    const auto* tensor = std::get_if<TensorArgument>(&call.arguments[i]);
    std::string value = scalar != nullptr
                            ? number(*scalar, corpus::natural_dtype(*scalar))
                            : tensor_expression(arrays, call, *tensor, storages[tensor->storage]);
    const corpus::ProgramInput input =
        test_case.program ? test_case.program->inputs[i] : corpus::ProgramInput();
    if (input.is_parameter) {
      value = fmt::format("torch.nn.Parameter({}{})", value,
                          input.requires_grad ? "" : ", requires_grad=False");
    } else if (input.requires_grad) {
      value += ".requires_grad_()";
    }
    text += fmt::format("    {},\n", value);
  }
  return text + "]\n";
}

}  // namespace fissure::reports::python
