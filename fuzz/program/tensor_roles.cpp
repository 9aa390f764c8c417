// The roles that give a tensor: one that exists, one that is derived from it, or a new input.
#include <algorithm>

#include "case_format/data.h"
#include "compiler/check.h"
#include "compiler/graph/arithmetic.h"
#include "fuzz/program/drawing.h"

namespace fissure::fuzz {
namespace {

using corpus::Data;
using corpus::Operand;
using corpus::Statement;
using Operands = Drawing::Operands;

const Operand kDevice{.kind = Operand::Kind::Constant, .text = "device"};

DType own_dtype(const Drawing& d) { return d.x.dtype.value_or(DType::F32); }

DType promoted_dtype(Drawing& d) {
  const ProgramSwarm& swarm = d.builder.swarm;
  return swarm.promotes && d.choices.percent(50) ? d.choices.one_of(swarm.dtypes) : own_dtype(d);
}

bool broadcasts_to(const Dims& from, const Dims& to) {
  return from.size() <= to.size() && std::equal(from.rbegin(), from.rend(), to.rbegin(),
                                                [](auto a, auto b) { return a == b || a == 1; });
}

bool broadcast_together(const Dims& a, const Dims& b) {
  const std::size_t common = std::min(a.size(), b.size());
  return std::equal(a.rbegin(), a.rbegin() + common, b.rbegin(),
                    [](auto m, auto n) { return m == n || m == 1 || n == 1; });
}

Dims narrower(Drawing& d) {
  Dims sizes = d.x.sizes;
  if (!d.choices.percent(40)) return sizes;
  if (d.choices.percent(50))
    sizes.erase(sizes.begin(), sizes.begin() + d.choices.below(d.rank() + 1));
  for (std::int64_t& size : sizes) size = d.choices.percent(40) ? 1 : size;
  return sizes;
}

// An op that reads its operand at other positions than it writes is what a compiler must not fuse
// blindly, and a constant is what it folds.
int derived(Drawing& d) {
  const int kind = d.choices.weighted({d.rank() > 0 ? 3 : 0, d.rank() > 0 ? 2 : 0, 1, 2});
  const auto any_axis = [&] { return d.choices.below(d.rank()); };
  if (kind == 0)
    return d.builder.append_method(d.subject, "flip", {Operand::of_dims({any_axis()})});
  if (kind == 1)
    return d.builder.append_method(d.subject, "roll",
                                   {Operand::of_integer(1), Operand::of_integer(any_axis())});
  if (kind == 2) return d.builder.append_method(d.subject, "clone");
  Statement constant{
      .name = d.choices.one_of({"torch.zeros_like", "torch.ones_like", "torch.full_like"}),
      .operands = {Operand::of_variable(d.subject)}};
  if (constant.name == "torch.full_like") constant.operands.push_back(d.role("number"));
  return d.builder.append(std::move(constant)).at(0);
}

Operand existing_or_new(Drawing& d, DType dtype, const Dims& sizes,
                        const ProgramBuilder::Fits& fits) {
  std::optional<int> found;
  if (dtype == own_dtype(d) && fits(d.x) && d.choices.percent(14)) found = derived(d);
  if (!found && d.choices.percent(d.builder.swarm.reuse_percent)) {
    found = d.builder.pick([&](const TensorFacts& y) { return y.dtype == dtype && fits(y); },
                           d.subject);
    if (found == d.subject && !d.choices.percent(25)) found.reset();
  }
  return Operand::of_variable(found ? *found : d.builder.new_input(dtype, sizes));
}

Operand sized(Drawing& d, DType dtype, const Dims& sizes) {
  return existing_or_new(d, dtype, sizes, [&](const TensorFacts& y) { return y.sizes == sizes; });
}

Operand fitting(Drawing& d, DType dtype) {
  return existing_or_new(d, dtype, narrower(d),
                         [&](const TensorFacts& y) { return broadcasts_to(y.sizes, d.x.sizes); });
}

Operand partner(Drawing& d, const Operands& /*arguments*/) {
  const DType dtype = promoted_dtype(d);
  if (d.in_place) return fitting(d, dtype);
  Dims sizes = narrower(d);
  if (d.choices.percent(12)) {
    sizes.insert(sizes.begin(), d.rank() + 1 - sizes.size(), 1);
    sizes[0] = d.integer("n");
  }
  return existing_or_new(d, dtype, sizes, [&](const TensorFacts& y) {
    return broadcast_together(y.sizes, d.x.sizes);
  });
}

Operand mask(Drawing& d, const Operands& /*arguments*/) {
  if (!d.choices.percent(50) || is_complex(own_dtype(d))) return fitting(d, DType::Bool);
  const char* sign = d.choices.one_of({">", "<", ">=", "==", "!="});
  return Operand::of_variable(
      d.builder
          .append({Statement::Form::Operator,
                   sign,
                   {d.role("x"), d.role(d.choices.percent(25) ? "fit" : "number")}})
          .at(0));
}

Operand second(Drawing& d, const Operands& /*arguments*/) {
  const auto found = d.builder.pick([&](const TensorFacts& y) { return y.storage != d.x.storage; });
  return Operand::of_variable(found ? *found : d.builder.new_input(own_dtype(d), {d.integer("n")}));
}

Operand ranged(Drawing& d, const Operands& sizes, Data data, bool may_require_grad = true) {
  data.seed = d.choices.below(256);
  return Operand::of_variable(
      d.builder.new_input(own_dtype(d), dims_in(d, sizes), data, may_require_grad));
}

Operand index(Drawing& d, const Operands& arguments) {
  const Dims numbers = dims_in(d, arguments);
  const Dims sizes(numbers.begin() + 1, numbers.end());
  if (numbers[0] < 1) refuse("nothing can be indexed");
  const auto found = d.builder.pick(
      [&](const TensorFacts& y) { return y.dtype == DType::I64 && y.sizes == sizes; });
  if (found && d.choices.percent(60)) {
    const ValueRange values = d.builder.range(*found);
    if (values.low >= 0 && values.high < static_cast<double>(numbers[0]))
      return Operand::of_variable(*found);
  }
  const auto seed = static_cast<std::uint64_t>(d.choices.below(256));
  return Operand::of_variable(d.builder.new_input(
      DType::I64, sizes, Data{Data::Kind::Integers, 0, static_cast<double>(numbers[0] - 1), seed}));
}

// The compiler can reason about an arange, fold a literal, and know nothing of an input.
Operand distinct(Drawing& d, const Operands& arguments) {
  constexpr std::int64_t kMostListed = 64;
  const Dims numbers = dims_in(d, arguments);
  const int kind =
      d.choices.weighted({3, numbers[1] <= kMostListed ? 4 : 0, numbers[1] <= 8 ? 2 : 0});
  Statement made{.name = "torch.arange",
                 .operands = {Operand::of_integer(numbers[1])},
                 .keywords = {{"device", kDevice}}};
  if (kind == 0) return Operand::of_variable(d.builder.append(made).at(0));
  Dims chosen = d.choices.permutation(static_cast<int>(numbers[0]));
  chosen.resize(numbers[1]);
  if (kind == 1) {
    return Operand::of_variable(d.builder.new_input(
        DType::I64, {numbers[1]},
        Data{.kind = Data::Kind::Values, .values = {chosen.begin(), chosen.end()}}));
  }
  made.name = "torch.tensor";
  made.operands = {Operand::of_dims(chosen)};
  return Operand::of_variable(d.builder.append(made).at(0));
}

Operand ascending(Drawing& d, const Operands& count) {
  Data data{.kind = Data::Kind::Values};
  for (std::int64_t value = d.choices.between(-4, 1); std::ssize(data.values) < *count[0].integer();
       value += d.choices.between(0, 2)) {
    data.values.push_back(held_as(static_cast<double>(value), part_of(own_dtype(d))));
  }
  return Operand::of_variable(
      d.builder.new_input(own_dtype(d), dims_in(d, count), data, /*may_require_grad=*/false));
}

Operand stored(Drawing& d, const Operands& subscript) {
  if (d.choices.percent(35)) return d.role("number");
  Dims sizes =
      d.builder.try_out({Statement::Form::Subscript, "", {d.role("x"), subscript[0]}}).sizes;
  if (!sizes.empty() && d.choices.percent(25)) sizes.erase(sizes.begin());
  return sized(d, promoted_dtype(d), sizes);
}

Operand like(Drawing& d, const Operands& tensor) {
  const TensorFacts facts = d.builder.facts(tensor[0].variable);
  return sized(d, facts.dtype.value_or(DType::F32), facts.sizes);
}

}  // namespace

// clang-format off
const RoleTable& tensor_roles() {
  static const RoleTable kRoles = {
    {"x", [](Drawing& d, const Operands&) { return Operand::of_variable(d.subject); }},
    {"y", partner},  // It broadcasts with x, and may have another dtype.
    {"z", second},   // Of any shape.
    {"either", [](Drawing& d, const Operands&) { return d.role(d.choices.percent(40) ? "number" : "y"); }},
    {"same", [](Drawing& d, const Operands&) { return sized(d, own_dtype(d), d.x.sizes); }},
    {"fit", [](Drawing& d, const Operands&) { return fitting(d, own_dtype(d)); }},
    {"mask", mask},
    {"like", like},
    {"stored", stored},
    // These take sizes.
    {"tensor", [](Drawing& d, const Operands& a) { return sized(d, own_dtype(d), dims_in(d, a)); }},
    {"other", [](Drawing& d, const Operands& a) { return sized(d, promoted_dtype(d), dims_in(d, a)); }},
    {"positive", [](Drawing& d, const Operands& a) { return ranged(d, a, {Data::Kind::Integers, 1, 5}); }},
    {"unit", [](Drawing& d, const Operands& a) { return ranged(d, a, {Data::Kind::Uniform, 0.0625, 0.9375}); }},
    {"statistic", [](Drawing& d, const Operands& a) { return ranged(d, a, {Data::Kind::Integers, 1, 4}, /*may_require_grad=*/false); }},
    {"ascending", ascending},
    // These take a bound, and then sizes.
    {"index", index},
    {"distinct", distinct},
  };
  return kRoles;
}
// clang-format on

}  // namespace fissure::fuzz
