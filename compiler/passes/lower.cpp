#include "compiler/passes/lower.h"

#include "compiler/graph/op_table.h"
#include "compiler/passes/graph_builder.h"
#include "compiler/passes/reductions.h"

namespace fissure {
namespace {

constexpr int kEmpty = -1;

class Lowering {
 public:
  Lowering(Planning& planning, const Fusion& fusion, std::span<const Resolved> resolved)
      : builder_(planning), fusion_(fusion), resolved_(resolved) {}

  Graph run(const Aliases& aliases) {
    for (const Node& node : fusion_.nodes()) {
      builder_.origin = {static_cast<std::int32_t>(steps_.size())};
      node_ = &node;
      steps_.push_back(node.is_scalar || product_of(shape()) == 0 ? kEmpty : lower());
      if (node.op == Op::Scatter && steps_.back() == kEmpty && operand(1) != kEmpty)
        no_such_index();
    }
    add_outputs(aliases);
    for (const Update& update : fusion_.updates()) {
      if (steps_[update.value.id] == kEmpty || update.value == update.target) continue;
      builder_.origin = update.value;
      builder_.graph.sinks.push_back({builder_.copy(steps_[update.value.id]),
                                      fusion_[update.value].dtype, resolved_[update.value.id].shape,
                                      std::nullopt, input_number(fusion_, update.target)});
    }
    return std::move(builder_.graph);
  }

 private:
  void add_outputs(const Aliases& aliases) {
    Graph& graph = builder_.graph;
    std::map<std::pair<Value, std::optional<Dims>>, int> sinks;
    std::set<int> taken;
    for (std::size_t i = 0; i < aliases.outputs.size(); ++i) {
      if (aliases.outputs[i].input >= 0) {
        graph.output_sinks.push_back(-1);
        continue;
      }
      const auto& [value, axis_order] = fusion_.outputs()[i];
      const auto [sink, is_new] = sinks.emplace(std::pair{value, axis_order}, graph.sinks.size());
      graph.output_sinks.push_back(sink->second);
      if (!is_new) continue;
      builder_.origin = value;
      int step = steps_[value.id];
      if (step != kEmpty && (!suits_output(step, axis_order) || !taken.insert(step).second)) {
        step = builder_.copy(step);
      }
      graph.sinks.push_back({step, fusion_[value].dtype, resolved_[value.id].shape, axis_order});
    }
  }

  /// Other readers of a step that is an output read the output. That would be a loss for steps
  /// that cost nothing to repeat.
  [[nodiscard]] bool suits_output(int step, const std::optional<Dims>& axis_order) const {
    const Step::Kind kind = builder_[step].kind;
    if (kind == Step::Kind::Library) return !axis_order;
    return kind != Step::Kind::Input && kind != Step::Kind::Uniform &&
           kind != Step::Kind::Position && kind != Step::Kind::View;
  }

  int lower() {
    const Op op = node_->op;
    // clang-format off
    switch (op) {
      case Op::Input: return input();
      case Op::Cast: return builder_.cast(operand(0), node_->dtype);
      case Op::Copy: return operand(0);
      case Op::Cut: return builder_.copy(operand(0), Op::Cut);
      case Op::Pad: return pad();
      case Op::Cat: return cat();
      case Op::Full: return filled(0, shape());
      case Op::Iota: return iota();
      case Op::Scatter: return scatter();
      case Op::Embedding: return gather();
      default: break;
    }
    switch (info(op).family) {
      case Family::Pointwise: return pointwise();
      case Family::View: return view();
      case Family::Reduction: return reduction();
      case Family::Scan: return lower_scan(builder_, op, operand(0), node_->attributes[0]);
      case Family::Lookup: return gather();
      default: return library();
    }
    // clang-format on
  }

  int input() {
    const int number = input_number(fusion_, builder_.origin);
    if (fusion_.inputs()[number].on_host) return builder_.uniform(own().value, node_->dtype, {});
    return builder_.add({.dtype = node_->dtype, .shape = shape(), .input = number});
  }

  int pointwise() {
    std::vector<int> operands;
    operands.reserve(node_->operands.size());
    for (int i = 0; i < node_->operands.size(); ++i) {
      operands.push_back(is_scalar(i) ? filled(i, shape()) : builder_.stretch(operand(i), shape()));
    }
    if (node_->op == Op::Div) return lower_division(builder_, operands[0], operands[1]);
    return builder_.compute(node_->op, operands);
  }

  int view() {
    return builder_.view(operand(0), shape(),
                         view_map(builder_.planning.algebra, *node_, own(), resolved(0).shape));
  }

  int iota() {
    return builder_.add({.kind = Step::Kind::Position,
                         .dtype = DType::I64,
                         .shape = shape(),
                         .map = builder_.variables_of(shape())});
  }

  int pad() {
    int result = operand(0);
    if (result == kEmpty) return filled(1, shape());
    Sizes grown = resolved(0).shape;
    for (const std::int64_t axis : node_->attributes) {
      grown[axis] = shape()[axis];
      result = builder_.overlay(result, filled(1, grown), axis, own().starts[axis]);
    }
    return result;
  }

  // In pairs, so that an element of a wide cat passes few selections, and parts can be stored.
  int cat() {
    const int axis = node_->attributes[0];
    std::vector<int> parts;
    for (const Value part : node_->operands) {
      if (steps_[part.id] != kEmpty) parts.push_back(steps_[part.id]);
    }
    while (parts.size() > 1) {
      std::vector<int> pairs;
      for (std::size_t i = 0; i + 1 < parts.size(); i += 2) {
        const Size first = builder_[parts[i]].shape[axis];
        const Size second = builder_[parts[i + 1]].shape[axis];
        Sizes both = shape();
        both[axis] = first + second;
        Indices map = builder_.variables_of(both);
        map[axis] = inside(map[axis] - first, second);
        pairs.push_back(
            builder_.overlay(parts[i], builder_.view(parts[i + 1], both, map), axis, 0));
      }
      if (parts.size() % 2 == 1) pairs.push_back(parts.back());
      parts = std::move(pairs);
    }
    return parts[0];
  }

  int reduction() {
    if (operand(0) == kEmpty) {
      const Bits bits = reduction_of_nothing(node_->op, node_->dtype);
      return builder_.uniform(static_cast<std::int64_t>(bits), node_->dtype, shape());
    }
    return lower_reduction(builder_, node_->op, operand(0), node_->attributes,
                           node_->op == Op::Var ? resolved(1).value : Size());
  }

  int gather() {
    if (operand(0) == kEmpty) return no_such_index();
    const int axis = node_->op == Op::Embedding ? 0 : node_->attributes[0];
    const Sizes& table = resolved(0).shape;
    const Indices own_axes = builder_.variables_of(shape());
    Indices map = own_axes;
    int index = operand(1);
    if (node_->op == Op::Embedding) {
      index = builder_.view(index, shape(), {own_axes.begin(), own_axes.end() - 1});
      map = {Index(), own_axes.back()};
    } else if (node_->op == Op::IndexSelect) {
      index = builder_.view(index, shape(), {own_axes[axis]});
    } else {
      index = builder_.stretch(index, shape());
    }
    for (std::size_t a = 0; a < table.size(); ++a) {
      if (table[a] == 1) map[a] = {};
    }
    map[axis] = variable(builder_.planning.algebra, own_axes.size(), table[axis]);
    const int found = builder_.add({.kind = Step::Kind::Gather,
                                    .dtype = node_->dtype,
                                    .shape = shape(),
                                    .operands = {operand(0), index},
                                    .map = std::move(map),
                                    .size = table[axis]});
    if (!is_floating(node_->dtype)) return found;
    // A GPU reports a bad index only later, and until then the result should not look right.
    const int position = builder_.cast(index, DType::I64);
    const auto compared = [&](Op op, Size limit) {
      return builder_.compute(op, {position, builder_.number(limit, DType::I64, shape())});
    };
    const int fits =
        builder_.compute(Op::BitwiseAnd, {compared(Op::Ge, 0), compared(Op::Lt, table[axis])});
    const Bits nan = to_bits(std::numeric_limits<double>::quiet_NaN(), node_->dtype);
    return builder_.compute(
        Op::Where,
        {fits, found, builder_.uniform(static_cast<std::int64_t>(nan), node_->dtype, shape())});
  }

  int scatter() {
    if (operand(1) == kEmpty) return operand(0);
    const int axis = node_->attributes[0];
    const Sizes& domain = resolved(1).shape;
    Indices map = builder_.variables_of(domain);
    const int source = is_scalar(2) ? filled(2, domain) : builder_.view(operand(2), domain, map);
    map[axis] = variable(builder_.planning.algebra, domain.size(), shape()[axis]);
    return builder_.add({.kind = Step::Kind::Scatter,
                         .dtype = node_->dtype,
                         .shape = shape(),
                         .operands = {builder_.copy(operand(0), Op::Cut), operand(1), source},
                         .map = std::move(map),
                         .size = shape()[axis]});
  }

  int library() {
    std::vector<int> operands;
    for (int i = 0; i < node_->operands.size(); ++i) {
      if (!is_scalar(i)) operands.push_back(operand(i));
    }
    if (operands[0] != kEmpty) {
      return builder_.add({.kind = Step::Kind::Library,
                           .dtype = node_->dtype,
                           .shape = shape(),
                           .operands = std::move(operands),
                           .op = node_->op,
                           .axes = node_->attributes});
    }
    // A product over no terms is zero, plus any bias.
    if (operands.size() < 3) return builder_.uniform(0, node_->dtype, shape());
    return builder_.view(operands[2], shape(), {builder_.variables_of(shape()).back()});
  }

  int no_such_index() {
    builder_.graph.index_out_of_range = true;
    return builder_.uniform(0, node_->dtype, product_of(shape()) == 0 ? Sizes() : shape());
  }

  int filled(int i, const Sizes& shape) {
    return builder_.uniform(resolved(i).value, fusion_[node_->operands[i]].dtype, shape);
  }

  [[nodiscard]] const Resolved& own() const { return resolved_[builder_.origin.id]; }
  [[nodiscard]] const Sizes& shape() const { return own().shape; }
  [[nodiscard]] const Resolved& resolved(int i) const { return resolved_[node_->operands[i].id]; }
  [[nodiscard]] int operand(int i) const { return steps_[node_->operands[i].id]; }
  [[nodiscard]] bool is_scalar(int i) const { return fusion_[node_->operands[i]].is_scalar; }

  GraphBuilder builder_;
  const Fusion& fusion_;
  std::span<const Resolved> resolved_;
  const Node* node_ = nullptr;  // The one being lowered.
  std::vector<int> steps_;      // Per node so far; kEmpty for scalars too.
};

}  // namespace

Graph lower(Planning& planning, const Fusion& fusion, std::span<const Resolved> resolved,
            const Aliases& aliases) {
  return Lowering(planning, fusion, resolved).run(aliases);
}

}  // namespace fissure
