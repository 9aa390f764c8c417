#include "fuzz/triage/properties.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "case_format/body.h"
#include "case_format/data.h"
#include "case_format/speed_limit.h"

namespace fissure::fuzz {
namespace {

using corpus::TensorArgument;

constexpr std::int64_t kLongAxis = 8;      // A vector's length, on a CPU.
constexpr std::int64_t kLargeTensor = 32;  // A warp's, on a GPU.
constexpr double kHuge = 1e18;             // Its square is near the end of f32.
constexpr double kTiny = 1e-18;

void add_if(bool holds, std::string_view property, Properties& properties) {
  if (holds) properties.emplace(property);
}

void add_sizes(const Dims& sizes, Properties& properties) {
  const std::int64_t elements = corpus::element_count(sizes);
  add_if(elements == 0, "size:empty", properties);
  add_if(elements > kLargeTensor, "size:large", properties);
  add_if(std::ranges::count(sizes, 1) > 0, "size:unit-axis", properties);
  add_if(std::ranges::any_of(sizes, [](auto size) { return size >= kLongAxis; }), "size:long-axis",
         properties);
  add_if(sizes.empty(), "size:rank-0", properties);
  add_if(sizes.size() >= 2, "size:rank-2", properties);
  add_if(sizes.size() >= 3, "size:rank-3", properties);
}

void add_call(const corpus::Call& call, Properties& properties) {
  std::set<int> used;
  for (const corpus::Argument& argument : call.arguments) {
    const auto* tensor = std::get_if<TensorArgument>(&argument);
    if (tensor == nullptr) {
      properties.insert({"scalar:argument", "scalar:runtime"});
      add_number(std::get<Scalar>(argument), properties);
      continue;
    }
    const corpus::Storage& storage = call.storages[tensor->storage];
    add_data(storage.data, properties);
    add_sizes(tensor->sizes, properties);
    add_layout("layout", *tensor, storage.dtype, properties);
    add_if(!used.insert(tensor->storage).second, "layout:shared", properties);
  }
}

void add_change(const corpus::Argument& before, const corpus::Argument& after,
                Properties& properties) {
  const auto* a = std::get_if<TensorArgument>(&before);
  const auto* b = std::get_if<TensorArgument>(&after);
  if (a == nullptr && b == nullptr)
    add_if(std::get<Scalar>(before) != std::get<Scalar>(after), "calls:other-scalar", properties);
  if (a == nullptr || b == nullptr) return;
  add_if(a->sizes != b->sizes, "calls:other-sizes", properties);
  add_if(a->sizes == b->sizes && a->strides != b->strides, "calls:other-strides", properties);
  add_if(a->offset != b->offset, "calls:other-offset", properties);
  add_if(a->storage != b->storage, "calls:other-sharing", properties);
}

}  // namespace

void add_data(const corpus::Data& data, Properties& properties) {
  if (data.kind == corpus::Data::Kind::Special)
    properties.insert({"data:nan", "data:infinite", "data:extreme"});
  for (const Scalar& value : data.values) add_number(value, properties);
  add_number(data.low, properties);
  add_number(data.high, properties);
}

void add_dtype(DType dtype, Properties& properties) {
  if (dtype != DType::F32) properties.insert(fmt::format("dtype:{}", name_of(dtype)));
  add_if(is_narrow(dtype), "dtypes:narrow", properties);
  add_if(is_integer(dtype), "dtypes:integer", properties);
  add_if(is_complex(dtype), "dtypes:complex", properties);
  add_if(size_of(part_of(dtype)) == 8, "dtypes:64-bit", properties);
}

void add_number(const Scalar& value, Properties& properties) {
  const double* real = std::get_if<double>(&value);
  if (real == nullptr || *real == 0) return;
  add_if(std::isnan(*real), "data:nan", properties);
  add_if(std::isinf(*real), "data:infinite", properties);
  add_if(std::isnan(*real) || std::abs(*real) <= kTiny || std::abs(*real) >= kHuge, "data:extreme",
         properties);
}

void add_layout(std::string_view kind, const TensorArgument& tensor, DType dtype,
                Properties& properties) {
  if (corpus::element_count(tensor.sizes) == 0) return;
  const auto add = [&](bool holds, std::string_view which) {
    if (holds) properties.insert(fmt::format("{}:{}", kind, which));
    return holds;
  };
  add(tensor.offset != 0, "offset");
  add(tensor.offset * size_of(dtype) % 16 != 0, "misaligned");
  bool is_strided = false;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;  // Stride and size, innermost first.
  for (std::size_t axis = tensor.sizes.size(); axis-- > 0;) {
    if (tensor.sizes[axis] == 1) continue;
    is_strided |= add(tensor.strides[axis] == 0, "expanded");
    if (tensor.strides[axis] != 0) axes.emplace_back(tensor.strides[axis], tensor.sizes[axis]);
  }
  is_strided |= add(!std::ranges::is_sorted(axes), "permuted");
  std::ranges::sort(axes);
  std::int64_t span = 1;
  for (const auto& [stride, size] : axes) {
    is_strided |= add(stride > span, "gaps");
    is_strided |= add(stride < span, "overlapping");
    span += stride * (size - 1);
  }
  add(is_strided, "strided");
}

Properties properties_of(const corpus::Case& test_case) {
  Properties properties;
  if (test_case.program) {
    add_program_properties(*test_case.program, properties);
  } else {
    add_graph_properties(test_case, properties);
  }
  // The reducer puts these in the place of any op of a fusion that does not matter.
  for (const std::string& op : corpus::op_names(test_case))
    add_if(test_case.program || (op != "add" && op != "neg" && op != "cut"), "op:" + op,
           properties);
  for (const DType dtype : corpus::dtypes_used(test_case)) add_dtype(dtype, properties);
  const corpus::Call* previous = nullptr;
  for (const corpus::Call& call : test_case.calls) {
    add_if(call.must_refuse, "calls:invalid", properties);
    add_call(call, properties);
    if (previous != nullptr) {
      properties.emplace("calls:several");
      for (std::size_t i = 0; i < std::min(call.arguments.size(), previous->arguments.size()); ++i)
        add_change(previous->arguments[i], call.arguments[i], properties);
    }
    previous = &call;
  }
  const Options& options = test_case.options;
  for (const std::string& name : options.disabled) properties.insert("disabled:" + name);
  for (const std::string& name : options.forced) properties.insert("forced:" + name);
  // A tiny device is there to make small tensors take the paths of large ones.
  if (options.device) properties.insert({"size:large", "size:long-axis"});
  for (const auto& [key, value] : test_case.style) {
    if (key != corpus::kSpeedLimitStyle) properties.insert(fmt::format("style:{}={}", key, value));
  }
  return properties;
}

Properties properties_of(const corpus::Case& test_case, const std::set<std::string>& reached) {
  Properties properties = properties_of(test_case);
  std::ranges::copy_if(reached, std::inserter(properties, properties.end()), is_of_plan);
  // Nearly any edit changes the others, such as the width of a vector.
  for (const std::string feature : {"segment:several-kernels", "update:direct", "update:deferred",
                                    "reduction:split", "grid:loop", "scheduler:transpose"}) {
    add_if(reached.contains(feature), "plan:" + feature, properties);
  }
  return properties;
}

}  // namespace fissure::fuzz
