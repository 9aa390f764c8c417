#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "case_format/data.h"
#include "case_format/parse_parts.h"
#include "case_format/spelling.h"
#include "compiler/check.h"

namespace fissure::corpus {
namespace {

Dims read_dims(Line& line, std::string_view what) {
  Dims dims;
  line.list("[", "]", [&] { dims.push_back(line.integer(what, 0, kMaxElements)); });
  return dims;
}

void check_range(const Data& data, DType dtype) {
  if (!std::isfinite(data.high - data.low) || data.low > data.high) {
    refuse("{} to {} is not a finite, ascending range", data.low, data.high);
  }
  for (const double end : {data.low, data.high}) {
    if (data.kind == Data::Kind::Integers && (end != std::trunc(end) || std::abs(end) > 0x1p53)) {
      refuse("the ends of integers() must be whole numbers within 2^53, not {}", end);
    }
    if (is_integer(dtype)) literal_as(std::trunc(end), dtype);
    if (dtype == DType::F8E4M3) literal_as(end, dtype);
  }
}

Data read_data(Line& line, DType dtype) {
  const auto* recipe = std::ranges::find(kRecipeNames, line.peek());
  if (recipe == kRecipeNames.end()) line.unexpected("integers, uniform, special or values");
  line.name();
  Data data{.kind = static_cast<Data::Kind>(recipe - kRecipeNames.begin())};
  if (data.kind == Data::Kind::Values) {
    line.list("(", ")", [&] { data.values.push_back(literal_as(line.number(), dtype)); });
    return data;
  }
  line.expect("(");
  data.low = line.real();
  line.expect(",");
  data.high = line.real();
  if (line.accept(",")) {
    line.expect("seed");
    line.expect("=");
    data.seed = line.seed();
  }
  line.expect(")");
  check_range(data, dtype);
  return data;
}

Storage read_contents(Line& line, DType dtype, std::int64_t elements) {
  Storage storage{dtype, elements, read_data(line, dtype)};
  if (storage.data.kind == Data::Kind::Values && storage.data.values.empty() && elements > 0) {
    refuse("values() needs at least one value");
  }
  return storage;
}

}  // namespace

CallReader::CallReader(std::span<const Declaration> inputs, bool must_refuse)
    : inputs_(inputs), given_(inputs.size()) {
  for (const Declaration& input : inputs) positions_.emplace(input.name, positions_.size());
  call_.arguments.resize(given_.size());
  call_.must_refuse = must_refuse;
}

void CallReader::read_statement(Line& line) {
  const std::string_view name = line.name();
  line.expect("=");
  if (line.accept("storage")) return read_storage(name, line);
  if (!positions_.contains(name)) refuse("{} is not an input of the case", excerpt(name));
  const int input = positions_.at(name);
  if (given_[input]) refuse("this call gives {} twice", excerpt(name));
  given_[input] = true;
  const Declaration& declared = inputs_[input];
  const bool is_tensor = line.peek() == "[";
  if (!call_.must_refuse && is_tensor == declared.is_scalar) {
    line.unexpected(declared.is_scalar ? "a number" : "a tensor's sizes in brackets");
  }
  if (!is_tensor) {
    call_.arguments[input] = line.number();
    return;
  }
  const TensorArgument tensor = read_tensor(line, declared.dtype);
  if (!call_.must_refuse) check_fit(input, tensor);
  call_.arguments[input] = tensor;
}

Call CallReader::finish() {
  for (int input = 0; input < std::ssize(given_); ++input) {
    if (!given_[input]) {
      refuse("the call that ends here gives nothing for {}", excerpt(inputs_[input].name));
    }
  }
  return std::move(call_);
}

void CallReader::read_storage(std::string_view name, Line& line) {
  if (!storages_.emplace(name, call_.storages.size()).second) {
    refuse("this call already has a storage {}", excerpt(name));
  }
  const DType dtype = line.dtype();
  line.expect("[");
  const std::int64_t elements = line.integer("a storage's size", 0, kMaxElements);
  line.expect("]");
  call_.storages.push_back(read_contents(line, dtype, elements));
}

TensorArgument CallReader::read_tensor(Line& line, DType dtype) {
  TensorArgument tensor{.sizes = read_dims(line, "a size")};
  check_sizes(tensor.sizes);
  std::optional<Dims> strides;
  std::optional<std::int64_t> offset;
  while (line.at_assignment()) {
    if (!strides && line.accept("strides")) {
      line.expect("=");
      strides = read_dims(line, "a stride");
    } else if (!offset && line.accept("offset")) {
      line.expect("=");
      offset = line.integer("an offset", 0, kMaxElements);
    } else {
      line.unexpected("strides or offset, each at most once");
    }
  }
  tensor.strides = strides.value_or(row_major_strides(tensor.sizes));
  tensor.offset = offset.value_or(0);
  if (tensor.strides.size() != tensor.sizes.size()) {
    refuse("{} sizes need as many strides, not {}", tensor.sizes.size(), tensor.strides.size());
  }
  const std::int64_t needed = storage_needed(tensor);
  if (needed > kMaxElements) refuse("the tensor's storage is past the limit of 2^40 elements");

  if (!line.accept("in")) {
    tensor.storage = static_cast<int>(call_.storages.size());
    call_.storages.push_back(read_contents(line, dtype, needed));
    return tensor;
  }
  const std::string_view name = line.name("the name of a storage");
  const auto found = storages_.find(name);
  if (found == storages_.end())
    refuse("this call has no storage {} above this line", excerpt(name));
  tensor.storage = found->second;
  if (const std::int64_t elements = call_.storages[tensor.storage].elements; needed > elements) {
    refuse("the tensor leaves its storage: it needs {} elements, and {} has {}", needed,
           excerpt(name), elements);
  }
  return tensor;
}

void CallReader::check_fit(int input, const TensorArgument& tensor) const {
  const Declaration& declared = inputs_[input];
  const std::string name = excerpt(inputs_[input].name);
  if (const DType dtype = call_.storages[tensor.storage].dtype; dtype != declared.dtype) {
    refuse("{} is declared {}, but its storage is {}", name, name_of(declared.dtype),
           name_of(dtype));
  }
  if (!declared.shape) return;
  const Dims& shape = *declared.shape;
  if (tensor.sizes.size() != shape.size()) {
    refuse("{} is declared with rank {}, not {}", name, std::ssize(shape), tensor.sizes.size());
  }
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != kSymbolic && shape[axis] != tensor.sizes[axis]) {
      refuse("axis {} of {} is declared with size {}, not {}", axis, name, shape[axis],
             tensor.sizes[axis]);
    }
  }
}

}  // namespace fissure::corpus
