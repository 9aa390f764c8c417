// The roles that give a Python number, a flag or a dtype.
#include <algorithm>
#include <limits>

#include "compiler/check.h"
#include "fuzz/generator/sizes.h"
#include "fuzz/program/drawing.h"

namespace fissure::fuzz {
namespace {

using corpus::Operand;
using Operands = Drawing::Operands;

double draw_real(Drawing& d) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const int kind = d.choices.weighted({5, 4, 3, d.builder.swarm.has(Trait::SpecialValues) ? 2 : 0});
  if (kind == 0) return d.choices.one_of({1.0, 0.0, 2.0, -1.0, 0.5});
  if (kind == 1) return d.choices.one_of({3.0, -2.0, 1.5, -0.5, 0.25, 7.0, -2.5});
  if (kind == 2)
    return d.choices.one_of({0.1, 0.3, 1.0 / 3, 0.01, 1e-5, -0.7, 3.141592653589793, 100.1});
  return d.choices.one_of(
      {kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN(), -0.0, 1e30, 1e-30});
}

// Identities and absorbing elements are likeliest, since a compiler folds those.
Scalar draw_scalar(Drawing& d) {
  const DType dtype = d.x.dtype.value_or(DType::F32);
  const bool promotes = d.builder.swarm.promotes && !d.in_place && d.choices.percent(25);
  if (dtype == DType::Bool && !promotes) return d.choices.percent(50);
  if (is_floating(part_of(dtype)) ? d.choices.percent(60) : promotes) return draw_real(d);
  if (d.choices.percent(3)) return d.choices.percent(50);
  const int kind = d.choices.weighted({6, 5, 1});
  if (kind == 0) return d.choices.one_of<std::int64_t>({1, 0, 2, -1});
  if (kind == 1) return d.choices.one_of<std::int64_t>({3, -2, 4, 7, -5, 8});
  return d.choices.one_of<std::int64_t>({16, 31, 100, 127, -128, 255, 1000, 65'537});
}

Operand number(Drawing& d, const Operands& /*arguments*/) {
  const Scalar value = draw_scalar(d);
  if (d.builder.swarm.has(Trait::RuntimeScalars) && d.choices.percent(20))
    return Operand::of_variable(d.builder.new_number(value));
  return Operand::of_number(value);
}

Operand numbers(Drawing& d, const Operands& count) {
  constexpr std::int64_t kMostListed = 17;
  const std::int64_t length = dims_in(d, count).at(0);
  if (length > kMostListed) refuse("too long to write out");
  Operand list{.kind = Operand::Kind::List};
  while (std::ssize(list.items) < length) list.items.push_back(Operand::of_number(draw_scalar(d)));
  return list;
}

Operand between(Drawing& d, std::int64_t low, std::int64_t high) {
  if (low > high) refuse("the range is empty");
  return Operand::of_integer(d.choices.between(low, high));
}

Operand any_dtype(Drawing& d, bool must_be_float) {
  std::vector<DType> dtypes;
  std::ranges::copy_if(kAllDTypes, std::back_inserter(dtypes), [&](DType dtype) {
    return d.builder.swarm.allows(dtype) &&
           (!must_be_float || (is_floating(dtype) && !is_fp8(dtype)));
  });
  if (dtypes.empty()) refuse("no such dtype was asked for");
  return Operand::of_dtype(d.choices.one_of(dtypes));
}

}  // namespace

// clang-format off
const RoleTable& number_roles() {
  static const RoleTable kRoles = {
    {"number", number},
    {"numbers", numbers},
    {"real", [](Drawing& d, const Operands&) { return Operand::of_number(draw_real(d)); }},
    {"flag", [](Drawing& d, const Operands&) { return Operand::of_number(d.choices.percent(50)); }},
    {"small", [](Drawing& d, const Operands&) { return between(d, 1, 3); }},
    {"n", [](Drawing& d, const Operands&) { return Operand::of_integer(d.choices.one_of({2, 1, 3, 4, 5, 8, 17})); }},
    {"m", [](Drawing& d, const Operands&) { return between(d, 1, 4); }},
    {"ints", [](Drawing& d, const Operands& a) { return between(d, *a[0].integer(), *a[1].integer()); }},
    {"fewer", [](Drawing& d, const Operands& a) { return between(d, 1, dims_in(d, a).at(0)); }},
    {"least", [](Drawing& d, const Operands& a) { return Operand::of_integer(std::ranges::min(dims_in(d, a))); }},
    {"divisor", [](Drawing& d, const Operands& a) { return Operand::of_integer(draw_divisor(d.choices, dims_in(d, a).at(0))); }},
    {"ceil_div", [](Drawing&, const Operands& a) { return Operand::of_integer((*a[0].integer() + *a[1].integer() - 1) / *a[1].integer()); }},
    {"reduction", [](Drawing& d, const Operands&) { return Operand{.kind = Operand::Kind::Word, .text = d.choices.one_of({"mean", "sum", "none"})}; }},
    {"dtype", [](Drawing& d, const Operands&) { return Operand::of_dtype(d.choices.one_of(d.builder.swarm.dtypes)); }},
    {"any_dtype", [](Drawing& d, const Operands&) { return any_dtype(d, /*must_be_float=*/false); }},
    {"float_dtype", [](Drawing& d, const Operands&) { return any_dtype(d, /*must_be_float=*/true); }},
  };
  return kRoles;
}
// clang-format on

}  // namespace fissure::fuzz
