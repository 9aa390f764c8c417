// A fusion as calls of FusionDefinition. The graph is explicit, so the operands of each op are
// spelled such that the front end's promotion adds nothing.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>

#include "case_format/data.h"
#include "case_format/spelling.h"
#include "compiler/graph/allocation_axes.h"
#include "compiler/graph/op_table.h"
#include "reports/python_source.h"

namespace fissure::reports::python {
namespace {

std::string data_type(DType dtype) {
  constexpr std::array kNames = {
      "Double", "Float", "Half",  "BFloat16",      "Int",         "Int32",        "Bool",
      "Int16",  "Int8",  "UInt8", "Float8_e4m3fn", "Float8_e5m2", "ComplexFloat", "ComplexDouble"};
  static_assert(kNames.size() == std::size(kDTypeTable));
  return fmt::format("DataType.{}", kNames.at(static_cast<std::size_t>(dtype)));
}

std::string_view op_name(Op op) {
  static const std::map<Op, std::string_view> kRenamed = {
      {Op::LogicalShiftRight, "logical_right_shift"},
      {Op::Copy, "set"},
      {Op::GroupedMatmul, "grouped_mm"},
      {Op::Cut, "segment_set"}};
  return kRenamed.contains(op) ? kRenamed.at(op) : function_name(op);
}

std::string_view truth(bool value) { return value ? "True" : "False"; }

std::string stride_order(const Dims& axis_order) {
  Dims ranks(axis_order.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) ranks[axis_order[i]] = ranks.size() - 1 - i;
  return list(ranks);
}

/// nvFuser wants None for each allocation axis that comes from sizes of 1.
std::vector<std::string_view> contiguity(const Node& node, const Layout& layout, bool for_nvfuser) {
  std::vector<int> is_unit;
  for (const std::int64_t size : node.shape) is_unit.push_back(size == 1);
  is_unit = allocation_axes(
      is_unit, layout, [](int unit, std::int64_t) { return std::pair(unit, unit); },
      std::logical_and());
  std::vector<std::string_view> flags;
  for (std::size_t i = 0; i < is_unit.size(); ++i) {
    const Contiguity flag = layout.contiguity.empty() ? Contiguity::Free : layout.contiguity[i];
    const bool none = (for_nvfuser && is_unit[i] != 0) || flag == Contiguity::Broadcast;
    flags.push_back(none ? "None" : truth(flag == Contiguity::Dense));
  }
  return flags;
}

std::string scalar(const std::string& literal, DType dtype) {
  return fmt::format("fd.define_scalar({}, dtype={})", literal, data_type(dtype));
}

std::string op(std::string_view name, const Words& arguments) {
  return fmt::format("fd.ops.{}({})", name, fmt::join(arguments, ", "));
}

std::string keyword(std::string_view name, const auto& value) {
  return fmt::format("{}={}", name, value);
}

/// The same tensor, with axes that are not expanded, and that broadcast if their size is 1.
std::string reshaped_to_itself(const std::string& x) { return op("reshape", {x, x + ".shape()"}); }

class Printer {
 public:
  Printer(const corpus::Case& test_case, Dialect dialect)
      : case_(test_case),
        fusion_(test_case.fusion),
        for_nvfuser_(dialect == Dialect::NvFuser),
        names_(value_names(fusion_)),
        readable_(names_),
        maybe_expanded_(names_.size()) {}

  std::string print() {
    std::size_t inputs = 0;
    for (std::size_t id = 0; id < names_.size(); ++id) {
      const Node& node = fusion_.nodes()[id];
      if (node.op == Op::Input) {
        print_input(inputs++);
      } else if (node.op != Op::Constant) {
        body_.line("{} = {}", names_[id], expression(node));
        maybe_expanded_[id] = may_be_expanded(node);
      }
    }
    for (const auto& [target, value] : fusion_.updates()) {
      body_.line("fd.add_output({}, alias_input={})", names_[value.id], names_[target.id]);
    }
    for (const auto& [value, order] : fusion_.outputs()) {
      std::string output = names_[value.id];
      if (order) output += ", stride_order=" + stride_order(*order);
      body_.line("fd.add_output({})",
                 order && for_nvfuser_ ? op("stride_order", {output}) : output);
    }
    return "def nvfuser_fusion(fd: FusionDefinition) -> None:\n" + body_.text();
  }

 private:
  void print_input(std::size_t position) {
    const auto& [value, layout, on_host] = fusion_.inputs()[position];
    const Node& node = fusion_[value];
    const std::string& name = names_[value.id];
    if (node.is_scalar) return body_.line("{} = {}", name, scalar("None", node.dtype));

    const std::vector<Transform>& transforms = layout.transforms;
    const auto* reorder = transforms.size() == 1 ? std::get_if<Reorder>(&transforms[0]) : nullptr;
    if (!for_nvfuser_ && reorder != nullptr && std::ranges::is_sorted(reorder->order))
      reorder = nullptr;
    const bool is_permutation = transforms.empty() || reorder != nullptr;
    const std::vector<std::string_view> flags = contiguity(node, layout, true);
    Words arguments = {keyword("shape", list(node.shape))};
    if (is_permutation) arguments.push_back(keyword("contiguity", promises(node, layout)));
    arguments.push_back(keyword("dtype", data_type(node.dtype)));
    if (on_host) arguments.emplace_back("is_cpu=True");
    if (reorder != nullptr) arguments.push_back("stride_order=" + stride_order(reorder->order));
    body_.line("{} = fd.define_tensor({})", name, fmt::join(arguments, ", "));
    if (!is_permutation) print_allocation_domain(name, node, layout);

    const auto zero_strides = std::ranges::count(flags, "None");
    maybe_expanded_[value.id] = zero_strides > std::ranges::count(node.shape, 1);
    if (for_nvfuser_ && has_symbolic_one(position)) {
      readable_[value.id] = name + "_";
      body_.line("{}_ = {}  # So that a size of 1 broadcasts.", name, reshaped_to_itself(name));
    }
  }

  [[nodiscard]] std::string promises(const Node& node, const Layout& layout) const {
    return layout.contiguity.empty() && !for_nvfuser_
               ? "False"
               : list(contiguity(node, layout, for_nvfuser_));
  }

  void print_allocation_domain(const std::string& name, const Node& node, const Layout& layout) {
    for (const Transform& transform : layout.transforms) {
      if (const auto* split = std::get_if<Split>(&transform)) {
        body_.line("{}.split({}, {})", name, split->axis, split->factor);
      } else if (const auto* merge = std::get_if<Merge>(&transform)) {
        body_.line("{}.merge({}, {})", name, merge->axis, merge->axis + 1);
      } else {
        Words moves;
        for (const std::int64_t from : std::get<Reorder>(transform).order) {
          moves.push_back(fmt::format("{}: {}", from, moves.size()));
        }
        body_.line("{}.reorder({{{}}})", name, fmt::join(moves, ", "));
      }
    }
    body_.line("{0}.set_allocation_domain({0}.get_loop_domain(), {1})", name,
               promises(node, layout));
  }

  [[nodiscard]] bool may_be_expanded(const Node& node) const {
    const auto is_expanded = [&](Value v) -> bool { return maybe_expanded_[v.id]; };
    const auto fills_result = [&](Value v) {
      return !is_expanded(v) && fusion_[v].shape == node.shape;
    };
    if (info(node.op).family == Family::Pointwise &&
        std::ranges::count(node.shape, kSymbolic) == 0 &&
        std::ranges::any_of(node.operands, fills_result)) {
      return false;
    }
    return node.op == Op::Expand || std::ranges::any_of(node.operands, is_expanded);
  }

  /// Whether some call gives a size of 1 to an axis that the input leaves open.
  [[nodiscard]] bool has_symbolic_one(std::size_t position) const {
    const Node& input = fusion_[fusion_.inputs()[position].value];
    return std::ranges::any_of(case_.calls, [&](const corpus::Call& call) {
      return !call.must_refuse && corpus::has_symbolic_one(input, call.arguments[position]);
    });
  }

  /// A name, or a bare number.
  [[nodiscard]] std::string bare(Value value) const {
    const Node& node = fusion_[value];
    return node.op == Op::Constant ? number(node.constant, node.dtype) : readable_[value.id];
  }

  /// A name, or a constant that states its dtype.
  [[nodiscard]] std::string typed(Value value) const {
    const Node& node = fusion_[value];
    if (node.op != Op::Constant) return readable_[value.id];
    const bool is_plain = !for_nvfuser_ && corpus::natural_dtype(node.constant) == node.dtype;
    return is_plain ? bare(value) : scalar(bare(value), node.dtype);
  }

  [[nodiscard]] std::string expression(const Node& node) const {
    Words operands;
    for (const Value operand : node.operands) operands.push_back(bare(operand));
    const std::string x = operands[0];
    const Words rest(operands.begin() + 1, operands.end());
    const Dims& attributes = node.attributes;
    const std::string dims = keyword("dims", list(attributes));
    const std::string dim = attributes.empty() ? "" : keyword("dim", attributes[0]);
    const std::string dtype = keyword("dtype", data_type(node.dtype));
    const std::string_view name = op_name(node.op);
    if (for_nvfuser_) {
      if (std::string composed = composition(node, operands); !composed.empty()) return composed;
    }

    switch (node.op) {
      case Op::Cast:
        return op(name, {typed(node.operands[0]), dtype});
      case Op::Permute:
      case Op::Flip:
      case Op::Max:
      case Op::Min:
      case Op::Mean:
      case Op::Squeeze:
        return op(name, {x, dims});
      case Op::Sum:
      case Op::Prod:
        return op(name, is_integer(node.dtype) && node.dtype != DType::I64 ? Words{x, dims, dtype}
                                                                           : Words{x, dims});
      case Op::Var:
        return op(name, {x, dims, keyword("correction", operands[1])});
      case Op::Reshape:
        return op(name, {x, keyword("new_shape", list(rest))});
      case Op::Expand:
        return op(name, {x, keyword("shape", list(rest))});
      case Op::Broadcast: {
        std::vector flags(node.rank(), truth(false));
        for (const std::int64_t axis : attributes) flags[axis] = truth(true);
        return op(name, {x, keyword("is_broadcast_dim", list(flags))});
      }
      case Op::Slice:
        return slice(node, operands);
      case Op::Pad: {
        std::string fill = for_nvfuser_ ? typed(node.operands[1]) : operands[1];
        if (for_nvfuser_ && is_complex(node.dtype)) fill = op("cast", {fill, dtype});
        return op(name, {x, list(pad_widths(node, operands, for_nvfuser_ ? "0" : "None")), fill});
      }
      case Op::Cat:
        return op(name, {list(operands), dim});
      case Op::Full:
        return op(name, {list(rest), for_nvfuser_ ? typed(node.operands[0]) : x, dtype});
      case Op::Embedding:
        return op("embedding_fwd", {operands[1], x});
      case Op::Argsort:
        return op(name, {x, dim, keyword("descending", truth(attributes[1] != 0)), "stable=True"});
      case Op::Topk:
        return op(name, {x, typed(node.operands[1]), dim,
                         keyword("largest", truth(attributes[1] != 0)), "sorted=True"}) +
               "[1]";
      case Op::Uniform:
        return op(name, {number(0.0, node.dtype), typed(node.operands[0]),
                         list(Words(rest.begin() + 2, rest.end())),
                         keyword("rng_seed", typed(node.operands[1])),
                         keyword("rng_offset", typed(node.operands[2])), dtype});
        // clang-format off
      case Op::Input: case Op::Constant: case FISSURE_TABLE_OPS: case Op::Where: case Op::Real:
      case Op::Imag: case Op::Complex: case Op::Copy: case Op::Cut: case Op::Size: case Op::Iota:
      case Op::Argmax: case Op::Argmin: case Op::Cumsum: case Op::Cumprod: case Op::Cummax:
      case Op::Cummin: case Op::IndexSelect: case Op::Gather: case Op::TakeAlongAxis:
      case Op::Scatter: case Op::ScatterAdd: case Op::ScatterMax: case Op::ScatterMin:
      case Op::Matmul: case Op::Linear: case Op::GroupedMatmul:
        break;
        // clang-format on
    }
    // Beside a tensor, a bare number takes the tensor's dtype. But to nvFuser a bare True is an
    // Int.
    if (operands.size() != 2 || node.is_scalar || for_nvfuser_) {
      std::ranges::transform(node.operands, operands.begin(), [&](Value v) { return typed(v); });
    }
    if (!dim.empty()) operands.push_back(dim);
    return op(name, operands);
  }

  [[nodiscard]] std::string slice(const Node& node, const Words& operands) const {
    const Dims& shape = fusion_[node.operands[0]].shape;
    const std::string& x = operands[0];
    Words starts(shape.size(), "0"), ends(shape.size(), "None");
    Dims steps(shape.size(), 1);
    for (std::size_t axis = 0; axis < shape.size() && for_nvfuser_; ++axis) {
      // nvFuser clamps an end to the size.
      ends[axis] = std::to_string(shape[axis] == kSymbolic ? INT64_MAX : shape[axis]);
    }
    for (std::size_t i = 0; i < node.attributes.size(); i += 2) {
      const std::int64_t axis = node.attributes[i];
      starts[axis] = operands[1 + i];
      ends[axis] = operands[2 + i];
      steps[axis] = node.attributes[i + 1];
      if (for_nvfuser_) {
        spell_bounds_for_nvfuser(node.operands[1 + i], node.operands[2 + i], shape[axis],
                                 starts[axis], ends[axis]);
      }
    }
    Words arguments = {x, keyword("start_indices", list(starts)),
                       keyword("end_indices", list(ends))};
    if (!for_nvfuser_ && std::ranges::count(steps, 1) < std::ssize(steps)) {
      arguments.push_back(keyword("strides", list(steps)));
    }
    return op("slice", arguments);
  }

  /// nvFuser wraps a negative bound only if it learns of it at the call.
  void spell_bounds_for_nvfuser(Value start, Value end, std::int64_t size, std::string& start_text,
                                std::string& end_text) const {
    std::optional<std::int64_t> first = constant_extent(fusion_, start);
    std::optional<std::int64_t> last = constant_extent(fusion_, end);
    for (auto [bound, text] : {std::pair(&first, &start_text), std::pair(&last, &end_text)}) {
      if (!*bound || **bound >= 0) continue;
      if (size == kSymbolic) {
        *text = op("add", {scalar(*text, DType::I64), scalar("0", DType::I64)});
        bound->reset();
      } else {
        *bound = std::max<std::int64_t>(**bound + size, 0);
        *text = std::to_string(**bound);
      }
    }
    if (first && last && *last < *first) end_text = start_text;
  }

  /// For an op that nvFuser lacks or restricts, the same values by other means.
  [[nodiscard]] std::string composition(const Node& node, const Words& operands) const {
    const std::string& x = operands[0];
    const Node& operand = fusion_[node.operands[0]];
    const Dims& attributes = node.attributes;
    const std::string dims = keyword("dims", list(attributes));
    const auto size = [&](std::int64_t axis) { return fmt::format("{}.size({})", x, axis); };
    const auto index = [](std::int64_t value) { return scalar(std::to_string(value), DType::I64); };
    const auto pick = [](const std::string& from, const Words& iota, std::int64_t axis) {
      return op("index_select", {from, op("iota", iota), keyword("dim", axis)});
    };

    const auto reduced_count = [&] {
      std::string count = size(attributes[0]);
      for (std::size_t i = 1; i < attributes.size(); ++i) {
        count = op("mul", {count, size(attributes[i])});
      }
      return count;
    };
    // Not through var_mean, whose running mean rounds otherwise than a sum does.
    if (node.op == Op::Mean) return op("div", {op("sum", {x, dims}), reduced_count()});
    if (node.op == Op::Var && !constant_extent(fusion_, node.operands[1])) {
      const std::string count = reduced_count();
      const std::string divisor = op("maximum", {op("sub", {count, operands[1]}), index(0)});
      return op("div", {op("welford", {x, dims}) + "[1]", divisor});
    }
    if (node.op == Op::Argmax || node.op == Op::Argmin) {
      // NaN sorts as the largest, and has to come first.
      const bool negate = node.op == Op::Argmin && is_floating(operand.dtype);
      const std::string dim = keyword("dim", attributes[0]);
      const std::string order =
          op("argsort",
             {negate ? op("neg", {x}) : x, dim,
              keyword("descending", truth(negate || node.op == Op::Argmax)), "stable=True"});
      return op("select", {order, index(0), dim});
    }
    if (node.op == Op::Squeeze && maybe_expanded_[node.operands[0].id]) {
      return op("squeeze", {x, dims, "squeeze_expanded=True"});
    }
    if (info(node.op).family == Family::Scan && maybe_expanded_[node.operands[0].id]) {
      return op(op_name(node.op), {reshaped_to_itself(x), keyword("dim", attributes[0])});
    }
    if (node.op == Op::Flip) {
      std::string flipped = x;
      for (const std::int64_t axis : attributes) {
        flipped = pick(flipped, {size(axis), op("sub", {size(axis), index(1)}), index(-1)}, axis);
      }
      return flipped;
    }
    if (node.op != Op::Slice) return "";

    std::string sliced = slice(node, operands);
    for (std::size_t i = 0; i < attributes.size(); i += 2) {
      const std::int64_t axis = attributes[i], step = attributes[i + 1];
      if (step == 1) continue;
      std::string count = index(node.shape[axis]);
      if (node.shape[axis] == kSymbolic) {
        sliced.insert(0, "dense := ");
        const std::string length = fmt::format("dense.size({})", axis);
        count = op("div", {op("add", {length, index(step - 1)}), index(step)});
      }
      sliced = pick(sliced, {count, index(0), index(step)}, axis);
    }
    return sliced;
  }

  const corpus::Case& case_;
  const Fusion& fusion_;
  bool for_nvfuser_;
  Words names_;
  Words readable_;  // What an op reads a value as.
  std::vector<bool> maybe_expanded_;
  Body body_;
};

}  // namespace

std::string definition(const corpus::Case& test_case, Dialect dialect) {
  return Printer(test_case, dialect).print();
}

}  // namespace fissure::reports::python
