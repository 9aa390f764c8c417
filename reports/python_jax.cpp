#include "reports/python_jax.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "compiler/check.h"
#include "compiler/graph/op_table.h"
#include "reports/python_source.h"

namespace fissure::reports {
namespace python {
namespace {

/// The pointwise ops that are not the function of their name in jax.numpy.
const std::map<Op, std::string_view> kPointwise = {
    {Op::Neg, "-{0}"},
    {Op::Add, "{0} + {1}"},
    {Op::Sub, "{0} - {1}"},
    {Op::Mul, "{0} * {1}"},
    {Op::Div, "jax.lax.div({0}, {1})"},
    {Op::Eq, "{0} == {1}"},
    {Op::Ne, "{0} != {1}"},
    {Op::Lt, "{0} < {1}"},
    {Op::Le, "{0} <= {1}"},
    {Op::Gt, "{0} > {1}"},
    {Op::Ge, "{0} >= {1}"},
    {Op::Relu, "jax.nn.relu({0})"},
    {Op::Sign, "jnp.where(jnp.isnan({0}), 0, jnp.sign({0}))"},
    {Op::Frac, "{0} - jnp.trunc({0})"},
    {Op::Erf, "jax.lax.erf({0})"},
    {Op::Erfc, "jax.lax.erfc({0})"},
    {Op::Erfinv, "jax.lax.erf_inv({0})"},
    {Op::Erfcinv, "(jax.scipy.special.ndtri(jnp.float64({0}) / 2) / -(2**0.5)).astype({0}.dtype)"},
    {Op::Lgamma, "jax.lax.lgamma({0})"},
    {Op::Rsqrt, "jax.lax.rsqrt({0})"},
    {Op::Sigmoid, "jax.nn.sigmoid({0})"},
    {Op::Silu, "jax.nn.silu({0})"},
    {Op::ShiftRight, "jax.lax.shift_right_arithmetic({0}, {1})"},
    {Op::LogicalShiftRight, "jax.lax.shift_right_logical({0}, {1})"}};

constexpr std::string_view kCall = R"(

def call(*inputs):
    outputs, updates = compiled(*[jnp.array(x) if isinstance(x, np.ndarray) else x for x in inputs])
    for i, value in updates.items():
        inputs[i][...] = value
    return [np.asarray(y) for y in outputs]
)";

std::string jax_dtype(DType dtype) {
  return fmt::format("jnp.{}{}", corpus::torch_name(dtype), dtype == DType::Bool ? "_" : "");
}

/// The operands from this one on are extents.
std::size_t first_extent(const Node& node) {
  if (node.op == Op::Iota) return 0;
  if (node.op == Op::Pad) return 2;
  const std::set takes_extents = {Op::Reshape, Op::Expand, Op::Slice, Op::Full, Op::Var, Op::Topk};
  return takes_extents.contains(node.op) ? 1 : node.operands.size();
}

class Printer {
 public:
  explicit Printer(const corpus::Case& test_case)
      : case_(test_case),
        fusion_(test_case.fusion),
        names_(value_names(fusion_)),
        is_static_(names_.size()) {
    for (std::size_t id = names_.size(); id-- > 0;) {
      const Node& node = fusion_.nodes()[id];
      if (node.op == Op::Size) {
        is_static_[id] = true;
        continue;
      }
      for (std::size_t i = is_static_[id] ? 0 : first_extent(node); i < node.operands.size(); ++i)
        is_static_[node.operands[i].id] = true;
    }
  }

  std::string print() {
    Words parameters;
    std::vector<std::size_t> statics;
    for (const Input& input : fusion_.inputs()) {
      const std::string& name = names_[input.value.id];
      if (is_static_[input.value.id]) {
        statics.push_back(parameters.size());
      } else if (fusion_[input.value].is_scalar) {
        body_.line("{0} = {1}({0})", name, jax_dtype(fusion_[input.value].dtype));
      }
      parameters.push_back(name);
    }
    for (std::size_t id = 0; id < names_.size(); ++id) {
      const Node& node = fusion_.nodes()[id];
      if (info(node.op).family == Family::Leaf) continue;
      if (is_static_[id]) {
        print_static(names_[id], node);
      } else {
        body_.line("{} = {}", names_[id], expression(node));
      }
    }

    Words outputs;
    for (const auto& [value, order] : fusion_.outputs()) {
      if (order && !std::ranges::is_sorted(*order))
        not_supported("JAX's arrays have no order of axes");
      // A returned input shows its update.
      const auto update = std::ranges::find(fusion_.updates(), value, &Update::target);
      outputs.push_back(names_[(update == fusion_.updates().end() ? value : update->value).id]);
    }
    Words updates;
    std::vector<std::ptrdiff_t> donated;
    for (const auto& [target, value] : fusion_.updates()) {
      donated.push_back(std::ranges::find(fusion_.inputs(), target, &Input::value) -
                        fusion_.inputs().begin());
      updates.push_back(fmt::format("{}: {}", donated.back(), names_[value.id]));
    }
    body_.line("return {}, {{{}}}", list(outputs), fmt::join(updates, ", "));

    Words arguments = {"fusion"};
    if (!donated.empty()) arguments.push_back("donate_argnums=" + list(donated));
    if (!statics.empty()) arguments.push_back("static_argnums=" + list(statics));
    if (const std::string pass = style_of(case_, "without"); !pass.empty())
      arguments.push_back(
          fmt::format(R"(compiler_options={{"xla_disable_hlo_passes": {:?}}})", pass));
    return fmt::format(
        "jax.config.update(\"jax_enable_x64\", True)\n\n\ndef fusion({}):\n{}\n\ncompiled = {}\n{}",
        fmt::join(parameters, ", "), body_.text(),
        style_of(case_, "jit") == "none" ? "fusion"
                                         : fmt::format("jax.jit({})", fmt::join(arguments, ", ")),
        kCall);
  }

 private:
  /// As a Python number, while the function is traced.
  void print_static(const std::string& name, const Node& node) {
    if (node.op == Op::Size) {
      body_.line("{} = {}.shape[{}]", name, bare(node.operands[0]), node.attributes[0]);
    } else if (node.dtype == DType::I64 && std::set{Op::Add, Op::Sub, Op::Mul}.contains(node.op)) {
      body_.line("{} = {}", name,
                 fmt::format(fmt::runtime(kPointwise.at(node.op)), bare(node.operands[0]),
                             bare(node.operands[1])));
    } else {
      body_.line("with jax.ensure_compile_time_eval():");
      body_.line("    {} = ({}).item()", name, expression(node));
    }
  }

  /// A name, or a bare number.
  [[nodiscard]] std::string bare(Value value) const {
    const Node& node = fusion_[value];
    return node.op == Op::Constant ? number(node.constant, node.dtype) : names_[value.id];
  }

  /// An array.
  [[nodiscard]] std::string typed(Value value) const {
    const Node& node = fusion_[value];
    const bool is_number = node.op == Op::Constant || is_static_[value.id];
    return is_number ? fmt::format("{}({})", jax_dtype(node.dtype), bare(value)) : bare(value);
  }

  static std::string pointwise(const Node& node, Words operands) {
    if (node.op == Op::Cast && node.dtype == DType::F8E4M3)
      operands[0] = fmt::format("jnp.clip({}.real.astype(jnp.float32), -448, 448)", operands[0]);
    if (node.op == Op::Cast)
      return fmt::format("{}.astype({})", operands[0], jax_dtype(node.dtype));
    const auto found = kPointwise.find(node.op);
    if (found == kPointwise.end())
      return fmt::format("jnp.{}({})", function_name(node.op), fmt::join(operands, ", "));
    operands.resize(2);
    return fmt::format(fmt::runtime(found->second), operands[0], operands[1]);
  }

  [[nodiscard]] std::string expression(const Node& node) const {
    Words operands;
    Words extents;
    for (const Value operand : node.operands) {
      operands.size() < first_extent(node) ? operands.push_back(typed(operand))
                                           : extents.push_back(bare(operand));
    }
    if (info(node.op).family == Family::Pointwise) return pointwise(node, operands);
    if (node.op == Op::Iota) return fmt::format("jnp.arange({}, dtype=jnp.int64)", extents[0]);

    const std::string& x = operands[0];
    const Dims& attributes = node.attributes;
    const std::string axes = tuple(attributes);
    const std::int64_t axis = attributes.empty() ? 0 : attributes[0];
    const std::string_view name = info(node.op).name;
    const bool descends = attributes.size() == 2 && attributes[1] != 0;
    const std::map<Op, std::function<std::string()>> spellings = {
        {Op::Real, [&] { return fmt::format("jnp.real({})", x); }},
        {Op::Imag, [&] { return fmt::format("jnp.imag({})", x); }},
        {Op::Complex,
         [&] {
           return fmt::format("jax.lax.complex(*jnp.broadcast_arrays({}, {}))", x, operands[1]);
         }},
        {Op::Copy, [&] { return fmt::format("jnp.copy({})", x); }},
        {Op::Cut, [&] { return fmt::format("jax.lax.optimization_barrier({})", x); }},
        {Op::Permute, [&] { return fmt::format("jnp.transpose({}, {})", x, axes); }},
        {Op::Reshape, [&] { return fmt::format("jnp.reshape({}, {})", x, tuple(extents)); }},
        {Op::Broadcast, [&] { return fmt::format("jnp.expand_dims({}, {})", x, axes); }},
        {Op::Expand, [&] { return expand(node, x, extents); }},
        {Op::Slice, [&] { return slice(node, x, extents); }},
        {Op::Pad, [&] { return pad(node, operands, extents); }},
        {Op::Cat, [&] { return fmt::format("jnp.concatenate({}, {})", list(operands), axis); }},
        {Op::Full, [&] { return fmt::format("jnp.full({}, {})", tuple(extents), x); }},
        {Op::Max, [&] { return extreme(node, x); }},
        {Op::Min, [&] { return extreme(node, x); }},
        {Op::Var, [&] { return variance(node, x, extents[0]); }},
        {Op::Cummax, [&] { return fmt::format("jnp.maximum.accumulate({}, {})", x, axis); }},
        {Op::Cummin, [&] { return fmt::format("jnp.minimum.accumulate({}, {})", x, axis); }},
        {Op::IndexSelect,
         [&] { return fmt::format("jnp.take({}, {}, {})", x, operands[1], axis); }},
        {Op::Embedding, [&] { return fmt::format("{}[{}]", x, operands[1]); }},
        {Op::Gather, [&] { return fmt::format("{}{}", x, positions(node, operands[1])); }},
        {Op::TakeAlongAxis,
         [&] { return fmt::format("jnp.take_along_axis({}, {}, {})", x, operands[1], axis); }},
        {Op::Scatter, [&] { return scatter(node, operands, "set"); }},
        {Op::ScatterAdd, [&] { return scatter(node, operands, "add"); }},
        {Op::ScatterMax, [&] { return scatter(node, operands, "max"); }},
        {Op::ScatterMin, [&] { return scatter(node, operands, "min"); }},
        {Op::Matmul,
         [&] { return fmt::format("jnp.matmul({}, {}, precision=\"highest\")", x, operands[1]); }},
        {Op::Linear, [&] { return linear(node, operands); }},
        {Op::Argsort, [&] { return argsort(x, axis, descends); }},
        {Op::Topk, [&] {
           return fmt::format("jax.lax.slice_in_dim({}, 0, {}, axis={})",
                              argsort(x, axis, descends), extents[0], axis);
         }}};
    if (spellings.contains(node.op)) return spellings.at(node.op)();
    if (std::set{Op::Squeeze, Op::Flip, Op::Mean}.contains(node.op))
      return fmt::format("jnp.{}({}, {})", name, x, axes);
    if (std::set{Op::Argmax, Op::Argmin, Op::Cumsum, Op::Cumprod}.contains(node.op))
      return fmt::format("jnp.{}({}, {})", name, x, axis);
    if (node.op == Op::Sum || node.op == Op::Prod)
      return fmt::format("jnp.{}({}, {}, {})", name, x, axes, jax_dtype(node.dtype));
    not_supported("{} has no spelling in JAX", name);
  }

  [[nodiscard]] std::string expand(const Node& node, const std::string& x, Words sizes) const {
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      const std::optional<std::int64_t> size = constant_extent(fusion_, node.operands[1 + axis]);
      const std::string kept = fmt::format("{}.shape[{}]", x, axis);
      if (size == -1) sizes[axis] = kept;
      if (!size) sizes[axis] = fmt::format("{1} if {0} == -1 else {0}", sizes[axis], kept);
    }
    return fmt::format("jnp.broadcast_to({}, {})", x, tuple(sizes));
  }

  static std::string slice(const Node& node, const std::string& x, const Words& bounds) {
    Words subscripts;
    for (std::size_t i = 0; i < node.attributes.size(); i += 2) {
      subscripts.resize(node.attributes[i], ":");
      subscripts.push_back(fmt::format("{}:{}", bounds[i], bounds[i + 1]));
      if (node.attributes[i + 1] != 1)
        subscripts.back() += fmt::format(":{}", node.attributes[i + 1]);
    }
    return x + (subscripts.empty() ? "[...]" : list(subscripts));
  }

  static std::string pad(const Node& node, const Words& operands, const Words& widths) {
    Words config(node.rank(), "(0, 0, 0)");
    for (std::size_t i = 0; i < node.attributes.size(); ++i)
      config[node.attributes[i]] = fmt::format("({}, {}, 0)", widths[2 * i], widths[2 * i + 1]);
    return fmt::format(
        "jax.lax.pad({}, {}{}, {})", operands[0], operands[1],
        is_complex(node.dtype) ? fmt::format(".astype({})", jax_dtype(node.dtype)) : "",
        list(config));
  }

  /// Over no elements JAX raises, where a fusion gives the identity.
  [[nodiscard]] std::string extreme(const Node& node, const std::string& x) const {
    const Dims& shape = fusion_[node.operands[0]].shape;
    std::string initial;
    if (!std::ranges::all_of(node.attributes, [&](auto axis) { return shape[axis] > 0; })) {
      initial = ", initial=" + identity(node);
    }
    return fmt::format("jnp.{}({}, {}{})", info(node.op).name, x, tuple(node.attributes), initial);
  }

  /// With no degree of freedom left JAX gives NaN, where a fusion divides by zero.
  static std::string variance(const Node& node, const std::string& x,
                              const std::string& correction) {
    const std::string axes = tuple(node.attributes);
    Words sizes;
    for (const std::int64_t axis : node.attributes)
      sizes.push_back(fmt::format("{}.shape[{}]", x, axis));
    std::string plain = fmt::format("jnp.var({}, {}, ddof={})", x, axes, correction);
    if (correction == "0") return plain;
    return fmt::format("{} if {} > {} else jnp.var({}, {}) / 0", plain, fmt::join(sizes, " * "),
                       correction, x, axes);
  }

  /// The subscript that torch's gather and scatter mean by an index.
  static std::string positions(const Node& node, const std::string& index) {
    Words subscripts;
    for (int axis = 0; axis < node.rank(); ++axis) {
      subscripts.push_back(
          axis == node.attributes[0]
              ? index
              : fmt::format("jnp.indices({}.shape, sparse=True)[{}]", index, axis));
    }
    return list(subscripts);
  }

  [[nodiscard]] std::string scatter(const Node& node, const Words& operands,
                                    std::string_view method) const {
    const std::string part = fusion_[node.operands[2]].is_scalar
                                 ? ""
                                 : fmt::format("[tuple(map(slice, {}.shape))]", operands[1]);
    return fmt::format("{}.at{}.{}({}{})", operands[0], positions(node, operands[1]), method,
                       operands[2], part);
  }

  /// The bias is added before the one rounding to a half.
  static std::string linear(const Node& node, const Words& operands) {
    const bool widens = operands.size() > 2 && size_of(node.dtype) < 4;
    std::string product =
        fmt::format("jnp.matmul({}, {}.T, precision=\"highest\"{})", operands[0], operands[1],
                    widens ? ", preferred_element_type=jnp.float32" : "");
    if (operands.size() == 2) return product;
    return fmt::format("({} + {}).astype({})", product, operands[2], jax_dtype(node.dtype));
  }

  static std::string argsort(const std::string& x, std::int64_t axis, bool descends) {
    return fmt::format("jnp.argsort({}, {}, descending={}).astype(jnp.int64)", x, axis,
                       descends ? "True" : "False");
  }

  const corpus::Case& case_;
  const Fusion& fusion_;
  Words names_;
  std::vector<bool> is_static_;  // A scalar that is a Python number while the function is traced.
  Body body_;
};

}  // namespace
}  // namespace python

std::string jax_function(const corpus::Case& test_case) {
  return python::Printer(test_case).print();
}

}  // namespace fissure::reports
