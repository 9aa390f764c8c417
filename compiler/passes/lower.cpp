#include "compiler/passes/lower.h"

#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "compiler/passes/complex.h"
#include "compiler/passes/graph_builder.h"
#include "compiler/passes/reductions.h"

namespace fissure {
namespace {

constexpr int kEmpty = -1;

class Lowering {
 public:
  Lowering(Planning& planning, const Fusion& fusion, std::span<const Resolved> resolved)
      : builder_(planning), fusion_(fusion), resolved_(resolved), uses_(resolved.size()) {
    for (const Node& node : fusion.nodes()) {
      for (const Value operand : node.operands) ++uses_[operand.id];
    }
    for (const Output& output : fusion.outputs()) ++uses_[output.value.id];
  }

  Graph run(const Aliases& aliases) {
    for (const Node& node : fusion_.nodes()) {
      builder_.origin = {static_cast<std::int32_t>(steps_.size())};
      node_ = &node;
      steps_.push_back(node.is_scalar || product_of(shape()) == 0 ? Parts{kEmpty, kEmpty}
                                                                  : lower());
      if (is_scatter(node.op) && steps_.back()[0] == kEmpty && operand(1) != kEmpty)
        no_such_index();
    }
    add_outputs(aliases);
    for (const Update& update : fusion_.updates()) {
      const Parts parts = steps_[update.value.id];
      if (parts[0] == kEmpty || parts == steps_[update.target.id]) continue;
      Sink sink = sink_of(update.value, std::nullopt);
      sink.step = builder_.copy(sink.step);
      sink.target = input_number(fusion_, update.target);
      builder_.graph.sinks.push_back(std::move(sink));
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
      Sink added = sink_of(value, axis_order);
      if (added.step != kEmpty &&
          (!suits_output(added.step, axis_order) || !taken.insert(added.step).second)) {
        added.step = builder_.copy(added.step);
      }
      graph.sinks.push_back(std::move(added));
    }
  }

  Sink sink_of(Value value, std::optional<Dims> axis_order) {
    builder_.origin = value;
    const auto [re, im] = steps_[value.id];
    const DType dtype = fusion_[value].dtype;
    Sink sink = {re, part_of(dtype), shape(), std::move(axis_order), -1, is_complex(dtype)};
    if (!sink.has_parts) return sink;
    const int last = static_cast<int>(shape().size());
    if (sink.axis_order) sink.axis_order->push_back(last);
    sink.shape.emplace_back(2);
    if (re == kEmpty) return sink;
    Sizes first = sink.shape;
    first.back() = 1;
    const Indices map = builder_.variables_of(shape());
    sink.step = builder_.overlay(builder_.view(re, first, map), builder_.view(im, sink.shape, map),
                                 last, 0);
    return sink;
  }

  /// Other readers of a step that is an output read the output. That would be a loss for steps
  /// that cost nothing to repeat.
  [[nodiscard]] bool suits_output(int step, const std::optional<Dims>& axis_order) const {
    const Step::Kind kind = builder_[step].kind;
    // These can't transpose. A copy that need not is merged into the kernel of a reduction or scan.
    if (kind == Step::Kind::Library || kind == Step::Kind::Scan || kind == Step::Kind::Reduce)
      return !axis_order;
    return kind != Step::Kind::Input && kind != Step::Kind::Uniform &&
           kind != Step::Kind::Position && kind != Step::Kind::View;
  }

  /// Most ops do to each part of a complex value what they do to a real one.
  Parts lower() {
    const bool mixes_parts = info(node_->op).family == Family::Pointwise &&
                             node_->op != Op::Where && node_->op != Op::Cast &&
                             is_complex(dtype_of(0));
    if (mixes_parts) return complex_arithmetic();
    Parts parts = {kEmpty, kEmpty};
    for (part_ = 0; part_ < part_count(node_->dtype); ++part_) parts[part_] = lower_part();
    return parts;
  }

  int lower_part() {
    const Op op = node_->op;
    // clang-format off
    switch (op) {
      case Op::Input: return input();
      case Op::Constant: case Op::Size: break;
      case FISSURE_TABLE_OPS: case Op::Where: return pointwise();
      case Op::Cast: return cast();
      case Op::Real: case Op::Imag: return steps_[node_->operands[0].id][op == Op::Real ? 0 : 1];
      case Op::Complex: return stretched(part_);
      case Op::Copy: return operand(0);
      case Op::Cut: return builder_.copy(operand(0), Op::Cut);
      case Op::Permute: case Op::Reshape: case Op::Squeeze: case Op::Broadcast: case Op::Expand:
      case Op::Slice: case Op::Flip: return view();
      case Op::Pad: return pad();
      case Op::Cat: return cat();
      case Op::Full: return filled(0, shape());
      case Op::Iota: return iota(shape());
      case Op::Uniform: return random();
      case Op::Sum: case Op::Prod: case Op::Max: case Op::Min: case Op::Mean: case Op::Var:
      case Op::Argmax: case Op::Argmin: return reduction();
      case Op::Cumsum: case Op::Cumprod: case Op::Cummax: case Op::Cummin:
        return lower_scan(builder_, op, operand(0), node_->attributes[0]);
      case Op::IndexSelect: case Op::Gather: case Op::TakeAlongAxis: case Op::Embedding:
        return gather();
      case Op::Scatter: case Op::ScatterAdd: case Op::ScatterMax: case Op::ScatterMin:
        return scatter();
      case Op::Matmul: case Op::Linear: case Op::GroupedMatmul: case Op::Argsort: case Op::Topk:
        return library();
    }
    // clang-format on
    fail("lower: a scalar is taken for a tensor");
  }

  int input() {
    const int number = input_number(fusion_, builder_.origin);
    if (fusion_.inputs()[number].on_host) {
      return builder_.uniform(part_ == 0 ? own().value : own().imaginary, dtype(), {});
    }
    if (!is_complex(node_->dtype)) {
      return builder_.add({.dtype = dtype(), .shape = shape(), .input = number});
    }
    Sizes pairs = shape();
    pairs.emplace_back(2);
    Indices map = builder_.variables_of(shape());
    map.emplace_back(Size(part_));
    return builder_.view(builder_.add({.dtype = dtype(), .shape = pairs, .input = number}), shape(),
                         std::move(map));
  }

  int stretched(int i) {
    return is_scalar(i) ? filled(i, shape()) : builder_.stretch(operand(i), shape());
  }

  int pointwise() {
    std::vector<int> operands;
    operands.reserve(node_->operands.size());
    for (int i = 0; i < node_->operands.size(); ++i) operands.push_back(stretched(i));
    if (node_->op == Op::Div) return lower_division(builder_, operands[0], operands[1]);
    return builder_.compute(node_->op, operands);
  }

  Parts complex_arithmetic() {
    std::vector<Parts> operands(node_->operands.size());
    for (int i = 0; i < operands.size(); ++i) {
      for (part_ = 0; part_ < 2; ++part_) operands[i][part_] = stretched(i);
    }
    return lower_complex(builder_, node_->op, operands);
  }

  int cast() {
    if (part_ >= part_count(dtype_of(0))) return builder_.uniform(0, dtype(), shape());
    const int result = builder_.cast(operand(0), dtype());
    if (dtype() != DType::Bool || !is_complex(dtype_of(0))) return result;
    const int imaginary = steps_[node_->operands[0].id][1];
    return builder_.compute(Op::BitwiseOr, {result, builder_.cast(imaginary, DType::Bool)});
  }

  int view() {
    return builder_.view(operand(0), shape(),
                         view_map(builder_.planning.algebra, *node_, own(), resolved(0).shape));
  }

  int iota(const Sizes& length) {
    return builder_.add({.kind = Step::Kind::Position,
                         .dtype = DType::I64,
                         .shape = length,
                         .map = builder_.variables_of(length)});
  }

  int random() {
    const auto spread = [&](int i) {
      return is_scalar(i) ? filled(i, shape()) : builder_.view(operand(i), shape(), {});
    };
    const int unit = builder_.add({.kind = Step::Kind::Random,
                                   .dtype = dtype(),
                                   .shape = shape(),
                                   .operands = {spread(1), spread(2)},
                                   .map = {flatten(builder_.variables_of(shape()), shape())}});
    if (resolved(0).value == static_cast<std::int64_t>(to_bits(1.0, dtype()))) return unit;
    return builder_.compute(Op::Mul, {unit, filled(0, shape())});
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
      if (steps_[part.id][0] != kEmpty) parts.push_back(steps_[part.id][part_]);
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
      const Bits bits = reduction_of_nothing(node_->op, dtype());
      return builder_.uniform(static_cast<std::int64_t>(bits), dtype(), shape());
    }
    return lower_reduction(builder_, node_->op, operand(0), node_->attributes,
                           node_->op == Op::Var ? resolved(1).value : Size(),
                           uses_[node_->operands[0].id] > 1);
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
                                    .dtype = dtype(),
                                    .shape = shape(),
                                    .operands = {operand(0), index},
                                    .map = std::move(map),
                                    .size = table[axis]});
    if (!is_floating(dtype())) return found;
    // A GPU reports a bad index only later, and until then the result should not look right.
    const int position = builder_.cast(index, DType::I64);
    const auto compared = [&](Op op, Size limit) {
      return builder_.compute(op, {position, builder_.number(limit, DType::I64, shape())});
    };
    const int fits =
        builder_.compute(Op::BitwiseAnd, {compared(Op::Ge, 0), compared(Op::Lt, table[axis])});
    const Bits nan = to_bits(std::numeric_limits<double>::quiet_NaN(), dtype());
    return builder_.compute(
        Op::Where,
        {fits, found, builder_.uniform(static_cast<std::int64_t>(nan), dtype(), shape())});
  }

  int scatter() {
    if (operand(1) == kEmpty) return operand(0);
    const int axis = node_->attributes[0];
    const Sizes& domain = resolved(1).shape;
    Indices map = builder_.variables_of(domain);
    const int source = is_scalar(2) ? filled(2, domain) : builder_.view(operand(2), domain, map);
    const Op joins = info(node_->op).joins;
    const bool order_matters = joins == Op::Copy || (joins == Op::Add && is_floating(dtype()));
    if (order_matters && !builder_.planning.switches.on(Pass::Atomics)) {
      return builder_.add({.kind = Step::Kind::Library,
                           .dtype = dtype(),
                           .shape = shape(),
                           .operands = {operand(0), checked_index(shape()[axis]), source},
                           .op = node_->op,
                           .axes = {axis}});
    }
    // A GPU has no atomic arithmetic on small integers.
    const DType worked = joins != Op::Copy && size_of(dtype()) < 4 ? DType::I32 : dtype();
    map[axis] = variable(builder_.planning.algebra, domain.size(), shape()[axis]);
    const int result =
        builder_.add({.kind = Step::Kind::Scatter,
                      .dtype = worked,
                      .shape = shape(),
                      .operands = {builder_.copy(builder_.cast(operand(0), worked), Op::Cut),
                                   operand(1), builder_.cast(source, worked)},
                      .op = joins,
                      .map = std::move(map),
                      .size = shape()[axis]});
    return builder_.cast(result, dtype());
  }

  /// The index operand for a library, which would trap on a bad one: a lookup reports that, and
  /// gives 0 for it.
  int checked_index(Size size) {
    const Sizes& domain = resolved(1).shape;
    return builder_.add({.kind = Step::Kind::Gather,
                         .dtype = DType::I64,
                         .shape = domain,
                         .operands = {iota({size}), operand(1)},
                         .map = {variable(builder_.planning.algebra, domain.size(), size)},
                         .size = size});
  }

  int library() {
    std::vector<int> operands;
    for (int i = 0; i < node_->operands.size(); ++i) {
      if (!is_scalar(i)) operands.push_back(operand(i));
    }
    if (std::ranges::count(operands, kEmpty) == 0) {
      return builder_.add({.kind = Step::Kind::Library,
                           .dtype = dtype(),
                           .shape = shape(),
                           .operands = std::move(operands),
                           .op = node_->op,
                           .axes = node_->attributes});
    }
    // A product over no terms is zero, plus any bias.
    if (node_->op != Op::Linear || operands.size() < 3)
      return builder_.uniform(0, dtype(), shape());
    return builder_.view(operands[2], shape(), {builder_.variables_of(shape()).back()});
  }

  int no_such_index() {
    builder_.graph.index_out_of_range = true;
    return builder_.uniform(0, dtype(), product_of(shape()) == 0 ? Sizes() : shape());
  }

  /// The scalar of a pad or a scatter has no imaginary part.
  int filled(int i, const Sizes& shape) {
    const bool is_fill = node_->op == Op::Pad || is_scatter(node_->op);
    return builder_.uniform(is_fill && part_ == 1 ? 0 : resolved(i).value, dtype_of(i), shape);
  }

  [[nodiscard]] const Resolved& own() const { return resolved_[builder_.origin.id]; }
  [[nodiscard]] const Sizes& shape() const { return own().shape; }
  [[nodiscard]] const Resolved& resolved(int i) const { return resolved_[node_->operands[i].id]; }
  [[nodiscard]] DType dtype() const { return part_of(node_->dtype); }
  [[nodiscard]] DType dtype_of(int i) const { return fusion_[node_->operands[i]].dtype; }
  [[nodiscard]] int operand(int i) const {
    return steps_[node_->operands[i].id][is_complex(dtype_of(i)) ? part_ : 0];
  }
  [[nodiscard]] bool is_scalar(int i) const { return fusion_[node_->operands[i]].is_scalar; }

  GraphBuilder builder_;
  const Fusion& fusion_;
  std::span<const Resolved> resolved_;
  std::vector<int> uses_;       // Per node.
  const Node* node_ = nullptr;  // The one being lowered.
  int part_ = 0;                // Of that node.
  std::vector<Parts> steps_;    // Per node so far; kEmpty for scalars too.
};

}  // namespace

Graph lower(Planning& planning, const Fusion& fusion, std::span<const Resolved> resolved,
            const Aliases& aliases) {
  return Lowering(planning, fusion, resolved).run(aliases);
}

}  // namespace fissure
