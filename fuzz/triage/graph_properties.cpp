#include <fmt/format.h>

#include <algorithm>

#include "case_format/data.h"
#include "case_format/spelling.h"
#include "compiler/graph/op_table.h"
#include "fuzz/generator/call_shapes.h"
#include "fuzz/triage/properties.h"

namespace fissure::fuzz {
namespace {

using corpus::TensorArgument;
using Names = std::set<std::string_view>;

// What an op is called where only its effect on indices matters. Arithmetic has none.
std::string_view role_of(Op op) {
  if (op == Op::Cast || op == Op::Permute || op == Op::Reshape || op == Op::Slice || op == Op::Flip)
    return info(op).name;
  if (op == Op::Embedding) return "lookup";
  if (is_scatter(op)) return "scatter";
  switch (info(op).family) {
    case Family::Resize:
      return "resize";
    case Family::Reduction:
    case Family::Scan:
      return "fold";
    case Family::Lookup:
      return "lookup";
    case Family::Library:
      return "library";
    case Family::Factory:
      return "factory";
    case Family::Copy:
      return "copy";
    case Family::Leaf:
    case Family::Pointwise:
    case Family::Parts:
    case Family::View:
      break;
  }
  return {};
}

bool picks_an_extreme(Op op) {
  const auto is_extreme = [](Op one) { return one == Op::Maximum || one == Op::Minimum; };
  return is_extreme(op) || is_extreme(info(op).joins) || op == Op::Argmax || op == Op::Argmin;
}

class Collector {
 public:
  Collector(const corpus::Case& test_case, Properties& properties)
      : fusion_(test_case.fusion), properties_(properties) {
    for (const Node& node : fusion_.nodes()) add_node(node);
    for (const Input& input : fusion_.inputs()) add_input(input);
    add_outputs();
    for (const Update& update : fusion_.updates()) add_update(update);
    for (const corpus::Call& call : test_case.calls) {
      if (!call.must_refuse) add_call(call);
    }
  }

 private:
  /// What a value is made from.
  struct Origins {
    Names roles;
    std::set<int> inputs;
  };

  void add(std::string_view property, bool holds = true) {
    if (holds) properties_.emplace(property);
  }

  [[nodiscard]] Value base_of(Value value) const {
    while (info(fusion_[value].op).family == Family::View) value = fusion_[value].operands[0];
    return value;
  }

  // Through copies too, and casts that change nothing.
  [[nodiscard]] Value source_of(Value value) const {
    const auto moves = [&](const Node& node) {
      return node.op == Op::Copy || info(node.op).family == Family::View ||
             (node.op == Op::Cast && fusion_[node.operands[0]].dtype == node.dtype);
    };
    while (moves(fusion_[value])) value = fusion_[value].operands[0];
    return value;
  }

  void add_node(const Node& node) {
    Origins origins;
    if (node.op == Op::Input) origins.inputs.insert(static_cast<int>(origins_.size()));
    if (node.op == Op::Constant) add_number(node.constant, properties_);
    add("scalar:runtime", node.op == Op::Size);
    if (!node.is_scalar && node.op != Op::Input) {
      for (const Value operand : node.operands) {
        const Origins& more = origins_[operand.id];
        origins.roles.insert(more.roles.begin(), more.roles.end());
        origins.inputs.insert(more.inputs.begin(), more.inputs.end());
      }
      add_tensor_op(node, origins.roles);
    }
    origins_.push_back(std::move(origins));
  }

  void add_tensor_op(const Node& node, Names& upstream) {
    const OpInfo& row = info(node.op);
    add("ops:view", row.family == Family::View);
    add("ops:comparison", row.gives_bool);
    add("ops:reduction", row.family == Family::Reduction);
    add("ops:scan", row.family == Family::Scan);
    add("ops:extreme", picks_an_extreme(node.op));
    add("ops:several-axes", row.family == Family::Reduction && node.attributes.size() > 1 &&
                                node.op != Op::Argmax && node.op != Op::Argmin);
    const corpus::Keywords& keywords = corpus::keywords_of(node.op);
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Node& operand = fusion_[node.operands[i]];
      const bool is_extent = !keywords.extent_lists.empty() && i >= keywords.positional;
      add("scalar:extent", is_extent && operand.op != Op::Constant);
    }
    const std::string_view role = role_of(node.op);
    if (role.empty()) return;
    add(fmt::format("ops:{}", role));
    for (const std::string_view earlier : upstream) add(fmt::format("chain:{}>{}", earlier, role));
    upstream.insert(role);
  }

  void add_input(const Input& input) {
    add("scalar:host", input.on_host);
    add("scalar:runtime", input.on_host);
    add("declared:symbolic", std::ranges::count(fusion_[input.value].shape, kSymbolic) > 0);
    add("declared:contiguity", !input.layout.contiguity.empty());
    for (const Transform& transform : input.layout.transforms)
      add(std::holds_alternative<Reorder>(transform) ? "declared:order" : "declared:split");
  }

  void add_outputs() {
    std::set<Value> returned;
    for (const Output& output : fusion_.outputs()) {
      const Value base = base_of(output.value);
      add("output:input", fusion_[output.value].op == Op::Input);
      add("output:view", base != output.value && fusion_[base].op == Op::Input);
      add("output:repeated", !returned.insert(output.value).second);
      add("output:ordered", output.axis_order.has_value());
      for (const Update& update : fusion_.updates()) {
        add("output:updated", base == base_of(update.value));
        add("update:target-read", origins_[output.value.id].inputs.contains(update.target.id));
      }
    }
  }

  void add_update(const Update& update) {
    add("update:any");
    add("update:several", fusion_.updates().size() > 1);
    add("update:from-input", fusion_[source_of(update.value)].op == Op::Input);
    const Origins& origins = origins_[update.value.id];
    add("update:from-itself", origins.inputs.contains(update.target.id));
    for (const Update& other : fusion_.updates()) {
      add("update:target-read",
          other.target != update.target && origins.inputs.contains(other.target.id));
    }
  }

  void add_call(const corpus::Call& call) {
    for (std::size_t i = 0; i < std::min(call.arguments.size(), fusion_.inputs().size()); ++i) {
      const auto* tensor = std::get_if<TensorArgument>(&call.arguments[i]);
      const Value input = fusion_.inputs()[i].value;
      if (tensor == nullptr || std::ranges::count(fusion_.updates(), input, &Update::target) == 0)
        continue;
      add_layout("target", *tensor, fusion_[input].dtype, properties_);
      add("target:shared", std::ranges::count_if(call.arguments, [&](const auto& argument) {
                             const auto* other = std::get_if<TensorArgument>(&argument);
                             return other != nullptr && other->storage == tensor->storage;
                           }) > 1);
    }
    try {
      add_shapes(call_shapes(fusion_, call));
    } catch (const UserError&) {
      add("calls:invalid");
    }
  }

  void add_shapes(const std::vector<Concrete>& shapes) {
    for (std::size_t id = 0; id < shapes.size(); ++id) {
      const Node& node = fusion_.nodes()[id];
      if (node.is_scalar) continue;
      add("size:empty", corpus::element_count(shapes[id].sizes) == 0);
      if (node.op != Op::Expand && info(node.op).family != Family::Pointwise) continue;
      for (const Value operand : node.operands) {
        add("size:broadcast",
            !shapes[operand.id].is_scalar && shapes[operand.id].sizes != shapes[id].sizes);
      }
    }
  }

  const Fusion& fusion_;
  Properties& properties_;
  std::vector<Origins> origins_;  // By node.
};

}  // namespace

void add_graph_properties(const corpus::Case& test_case, Properties& properties) {
  const Collector collector(test_case, properties);
}

}  // namespace fissure::fuzz
