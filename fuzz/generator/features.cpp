#include "fuzz/generator/features.h"

#include <algorithm>
#include <cmath>

#include "case_format/body.h"
#include "case_format/data.h"
#include "case_format/spelling.h"
#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "fuzz/generator/swarm.h"
#include "oracles/memory.h"

namespace fissure::fuzz {
namespace {

using corpus::TensorArgument;

constexpr std::string_view kPlainFeatures[] = {
    "input:scalar",
    "input:host",
    "input:rank-0",
    "input:symbolic",
    "size:0",
    "size:1",
    "size:million",
    "graph:scalar-op",
    "graph:runtime-extent",
    "layout:contiguous",
    "layout:permuted",
    "layout:gaps",
    "layout:expanded",
    "layout:self-overlap",
    "layout:offset",
    "layout:misaligned",
    "layout:split",
    "layout:merge",
    "layout:reorder",
    "layout:declared-dense",
    "layout:declared-broadcast",
    "layout:output-order",
    "alias:update",
    "alias:two-updates",
    "alias:returned-input",
    "alias:returned-update",
    "alias:repeated-output",
    "alias:view-output",
    "alias:shared-storage",
    "alias:shared-target",
    "call:other-sizes",
    "call:other-strides",
    "call:other-offset",
    "call:other-scalar",
    "call:other-sharing",
    "call:must-refuse",
    "option:disabled",
    "option:forced",
    "option:device",
};

std::string_view kind_in_pair(const OpInfo& row) {
  if (row.family != Family::Pointwise || row.op == Op::Where || row.op == Op::Cast) return row.name;
  if (row.gives_bool) return "compare";
  return row.arity == 1 ? "unary" : "binary";
}

std::string pair_of(const OpInfo& producer, const OpInfo& reader) {
  return fmt::format("pair:{}>{}", kind_in_pair(producer), kind_in_pair(reader));
}

// Whether an op of the reader's kind can read a tensor that one of the producer's kind made.
bool can_pair(const OpInfo& producer, const OpInfo& reader) {
  if (producer.family == Family::Leaf || reader.family == Family::Leaf) return false;
  if (producer.op == Op::Size || reader.op == Op::Full || reader.op == Op::Iota) return false;
  const bool gives_positions = producer.op == Op::Argmax || producer.op == Op::Argmin ||
                               producer.op == Op::Argsort || producer.op == Op::Topk;
  if (reader.op == Op::Uniform) return producer.takes(DType::I64) || gives_positions;
  if (producer.op == Op::Complex) return reader.takes(DType::C64);
  if (producer.op == Op::Real || producer.op == Op::Imag) return reader.takes(DType::F32);
  if (producer.gives_bool) return reader.takes(DType::Bool);
  return gives_positions ? reader.takes(DType::I64) : (producer.dtypes & reader.dtypes) != 0;
}

class Collector {
 public:
  explicit Collector(const corpus::Case& test_case) : fusion_(test_case.fusion) {
    for (const Node& node : fusion_.nodes()) add_node(node);
    for (const Input& input : fusion_.inputs()) add_input(input);
    add_results();
    if (test_case.program) add_program(test_case);
    const corpus::Call* previous = nullptr;
    for (const corpus::Call& call : test_case.calls) {
      add("call:must-refuse", call.must_refuse);
      if (call.must_refuse) continue;
      add_call(call);
      for (std::size_t i = 0; previous != nullptr && i < call.arguments.size(); ++i) {
        add_change(previous->arguments[i], call.arguments[i]);
      }
      previous = &call;
    }
    add("option:disabled", !test_case.options.disabled.empty());
    add("option:forced", !test_case.options.forced.empty());
    add("option:device", test_case.options.device.has_value());
  }

  std::set<std::string> features;

 private:
  void add(std::string_view feature, bool is_present = true) {
    if (is_present) features.emplace(feature);
  }

  void add_node(const Node& node) {
    if (!node.is_scalar) add(fmt::format("dtype:{}", name_of(node.dtype)));
    const OpInfo& row = info(node.op);
    if (row.family == Family::Leaf) return;
    add(fmt::format("op:{}", row.name), !node.is_scalar || node.op == Op::Size);
    add("graph:scalar-op", node.is_scalar && node.op != Op::Size);
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Node& operand = fusion_[node.operands[i]];
      if (!operand.is_scalar && can_pair(info(operand.op), row))
        add(pair_of(info(operand.op), row));
      const corpus::Keywords& keywords = corpus::keywords_of(node.op);
      add("graph:runtime-extent",
          operand.op != Op::Constant && !keywords.extent_lists.empty() && i >= keywords.positional);
    }
  }

  void add_input(const Input& input) {
    const Node& node = fusion_[input.value];
    add("input:scalar", node.is_scalar);
    add("input:host", input.on_host);
    add("input:rank-0", !node.is_scalar && !input.on_host && node.rank() == 0);
    add("input:symbolic", std::ranges::count(node.shape, kSymbolic) > 0);
    for (const Transform& transform : input.layout.transforms) {
      add("layout:split", std::holds_alternative<Split>(transform));
      add("layout:merge", std::holds_alternative<Merge>(transform));
      add("layout:reorder", std::holds_alternative<Reorder>(transform));
    }
    for (const Contiguity flag : input.layout.contiguity) {
      add("layout:declared-dense", flag == Contiguity::Dense);
      add("layout:declared-broadcast", flag == Contiguity::Broadcast);
    }
  }

  void add_results() {
    add("alias:update", !fusion_.updates().empty());
    add("alias:two-updates", fusion_.updates().size() > 1);
    std::set<Value> returned;
    for (const Output& output : fusion_.outputs()) {
      Value base = output.value;
      while (info(fusion_[base].op).family == Family::View) base = fusion_[base].operands[0];
      add(base == output.value ? "alias:returned-input" : "alias:view-output",
          fusion_[base].op == Op::Input);
      add("alias:repeated-output", !returned.insert(output.value).second);
      add("layout:output-order", output.axis_order.has_value());
    }
    for (const Update& update : fusion_.updates())
      add("alias:returned-update", returned.contains(update.value));
  }

  void add_program(const corpus::Case& test_case) {
    for (const std::string& op : corpus::op_names(test_case)) add("op:" + op);
    for (const DType dtype : corpus::dtypes_used(test_case))
      add(fmt::format("dtype:{}", name_of(dtype)));
    for (const corpus::Statement& statement : test_case.program->statements) {
      add("alias:update", corpus::writes_in_place(statement));
      add("program:autocast", statement.autocast.has_value());
    }
    add("program:backward", !test_case.program->backward.empty());
  }

  void add_call(const corpus::Call& call) {
    std::vector<int> users(call.storages.size());
    for (const corpus::Argument& argument : call.arguments) {
      if (const auto* tensor = std::get_if<TensorArgument>(&argument)) ++users[tensor->storage];
    }
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      const auto* tensor = std::get_if<TensorArgument>(&call.arguments[i]);
      if (tensor == nullptr) continue;
      const corpus::Storage& storage = call.storages[tensor->storage];
      add(fmt::format("data:{}", corpus::kRecipeNames[static_cast<int>(storage.data.kind)]));
      add("data:special", std::ranges::any_of(storage.data.values, [](const Scalar& value) {
            return std::holds_alternative<double>(value) && !std::isfinite(std::get<double>(value));
          }));
      add_tensor(*tensor, storage.dtype);
      if (users[tensor->storage] == 1) continue;
      add("alias:shared-storage");
      add("alias:shared-target",
          i < fusion_.inputs().size() &&
              std::ranges::count(fusion_.updates(), fusion_.inputs()[i].value, &Update::target) >
                  0);
    }
  }

  void add_tensor(const TensorArgument& tensor, DType dtype) {
    const std::int64_t elements = corpus::element_count(tensor.sizes);
    add("size:0", elements == 0);
    add("size:1", std::ranges::count(tensor.sizes, 1) > 0);
    add("size:million", elements >= 1'000'000);
    if (elements == 0) return;
    add("layout:offset", tensor.offset != 0);
    add("layout:misaligned", tensor.offset * size_of(dtype) % 16 != 0);
    std::vector<std::pair<std::int64_t, std::int64_t>> axes;  // Stride and size, innermost first.
    for (std::size_t axis = tensor.sizes.size(); axis-- > 0;) {
      if (tensor.sizes[axis] == 1) continue;
      add("layout:expanded", tensor.strides[axis] == 0);
      if (tensor.strides[axis] != 0) axes.emplace_back(tensor.strides[axis], tensor.sizes[axis]);
    }
    add("layout:permuted", !std::ranges::is_sorted(axes, {}, [](auto axis) { return axis.first; }));
    std::ranges::sort(axes);
    std::int64_t span = 1;
    bool interleaves = false;
    for (const auto& [stride, size] : axes) {
      add("layout:gaps", stride > span);
      interleaves = interleaves || stride < span;
      span += stride * (size - 1);
    }
    add("layout:self-overlap",
        interleaves &&
            oracles::repeats_elements({.sizes = tensor.sizes, .strides = tensor.strides}));
    add("layout:contiguous", tensor.strides == corpus::row_major_strides(tensor.sizes));
  }

  void add_change(const corpus::Argument& before, const corpus::Argument& after) {
    const auto* a = std::get_if<TensorArgument>(&before);
    const auto* b = std::get_if<TensorArgument>(&after);
    if (a == nullptr && b == nullptr)
      add("call:other-scalar", std::get<Scalar>(before) != std::get<Scalar>(after));
    if (a == nullptr || b == nullptr) return;
    add("call:other-sizes", a->sizes != b->sizes);
    add("call:other-strides", a->sizes == b->sizes && a->strides != b->strides);
    add("call:other-offset", a->offset != b->offset);
    add("call:other-sharing", a->storage != b->storage);
  }

  const Fusion& fusion_;
};

}  // namespace

std::set<std::string> case_features(const corpus::Case& test_case) {
  return Collector(test_case).features;
}

const std::set<std::string>& all_case_features() {
  static const std::set<std::string> all = [] {
    std::set<std::string> features(std::begin(kPlainFeatures), std::end(kPlainFeatures));
    for (const DType dtype : kAllDTypes) features.insert(fmt::format("dtype:{}", name_of(dtype)));
    for (const std::string_view recipe : corpus::kRecipeNames)
      features.insert(fmt::format("data:{}", recipe));
    for (const OpInfo& row : all_ops()) {
      if (row.family != Family::Leaf) features.insert(fmt::format("op:{}", row.name));
      for (const OpInfo& reader : all_ops()) {
        if (can_pair(row, reader)) features.insert(pair_of(row, reader));
      }
    }
    return features;
  }();
  return all;
}

}  // namespace fissure::fuzz
