// The roles that give axes, positions, shapes and subscripts of the main operand.
#include <algorithm>

#include "case_format/data.h"
#include "compiler/check.h"
#include "fuzz/generator/sizes.h"
#include "fuzz/program/drawing.h"

namespace fissure::fuzz {
namespace {

using corpus::Operand;
using Kind = Operand::Kind;
using Operands = Drawing::Operands;

Operand either_way_round(Drawing& d, std::int64_t position, std::int64_t length) {
  return Operand::of_integer(d.choices.percent(35) ? position - length : position);
}

std::int64_t below(Drawing& d, std::int64_t count) {
  if (count < 1) refuse("there is nothing to choose from");
  return d.choices.below(count);
}

std::int64_t length(Drawing& d) { return d.x.sizes[d.axis_at(d.integer("axis"))]; }

// Where sizes change between calls, it is asked of the tensor.
Operand size_of_axis(Drawing& d, std::int64_t axis) {
  if (!d.builder.swarm.has(Trait::SymbolicSizes))
    return Operand::of_integer(d.x.sizes[d.axis_at(axis)]);
  std::ignore = d.axis_at(axis);
  return {.kind = Kind::Size, .number = axis, .items = {Operand::of_variable(d.subject)}};
}

Operand sizes_from(Drawing& d, int first) {
  Operand list{.kind = Kind::List};
  for (int axis = first; axis < d.rank(); ++axis) list.items.push_back(size_of_axis(d, axis));
  return list;
}

Operand shape(Drawing& d, const Operands& /*arguments*/) {
  if (!d.builder.swarm.has(Trait::SymbolicSizes)) return Operand::of_dims(d.x.sizes);
  return {.kind = Kind::Shape, .items = {Operand::of_variable(d.subject)}};
}

Operand axis2(Drawing& d, const Operands& /*arguments*/) {
  const std::int64_t first = d.axis_at(d.integer("axis"));
  return either_way_round(d, (first + 1 + below(d, std::max(d.rank() - 1, 1))) % d.rank(),
                          d.rank());
}

Operand axes(Drawing& d, const Operands& /*arguments*/) {
  if (!d.choices.percent(45)) return {.kind = Kind::List, .items = {d.role("axis")}};
  Dims chosen = d.choices.permutation(d.rank());
  chosen.resize(1 + below(d, d.rank()));
  return Operand::of_dims(chosen);
}

Dims factors_of(Drawing& d, std::int64_t product, std::int64_t count) {
  Dims factors;
  for (; count > 1; --count) {
    factors.push_back(draw_divisor(d.choices, product));
    product /= std::max<std::int64_t>(factors.back(), 1);
  }
  factors.push_back(product);
  if (d.choices.percent(50)) factors[below(d, std::ssize(factors))] = -1;
  return factors;
}

Operand new_shape(Drawing& d, const Operands& /*arguments*/) {
  const auto kept = static_cast<int>(d.choices.percent(40) ? below(d, d.rank() + 1) : 0);
  Operand list = sizes_from(d, 0);
  list.items.resize(kept);
  const std::int64_t rest = corpus::element_count({d.x.sizes.begin() + kept, d.x.sizes.end()});
  for (const std::int64_t factor : factors_of(d, rest, d.choices.between(1, 3)))
    list.items.push_back(Operand::of_integer(factor));
  return list;
}

Operand wider(Drawing& d, const Operands& /*arguments*/) {
  Dims sizes;
  if (std::ranges::count(d.x.sizes, 1) == 0 || d.choices.percent(30))
    sizes.push_back(d.integer("n"));
  for (const std::int64_t size : d.x.sizes)
    sizes.push_back(size == 1 ? d.choices.between(1, 5) : -1);
  return Operand::of_dims(sizes);
}

template <typename Draw>
Operand several(std::int64_t count, const Draw& draw) {
  Dims values(count);
  std::ranges::generate(values, draw);
  return Operand::of_dims(values);
}

Operand repeats(Drawing& d, const Operands& /*arguments*/) {
  return several(d.rank() + (d.choices.percent(25) ? 1 : 0),
                 [&] { return d.choices.one_of({1, 2, 1, 3, 5}); });
}

Operand padding(Drawing& d, const Operands& ends) {
  return several(2 * (1 + below(d, std::min(d.rank(), 3))),
                 [&] { return d.choices.between(*ends[0].integer(), *ends[1].integer()); });
}

Operand window(Drawing& d, const Operands& /*arguments*/) {
  if (d.choices.percent(30)) return Operand::of_dims(d.x.sizes);
  return several(d.choices.between(1, 3), [&] { return d.choices.between(1, 5); });
}

Operand window_strides(Drawing& d, const Operands& /*arguments*/) {
  const Dims sizes = dims_in(d, {{d.role("window")}});
  if (d.choices.percent(40)) return Operand::of_dims(corpus::row_major_strides(sizes));
  return several(std::ssize(sizes), [&] { return d.choices.between(0, 6); });
}

Operand parts(Drawing& d, const Operands& /*arguments*/) {
  const std::int64_t first = d.integer("start");
  const std::int64_t second = d.integer("span");
  Dims sizes = {first, second, length(d) - first - second};
  if (!d.builder.swarm.has(Trait::EmptyTensors)) std::erase(sizes, 0);
  return Operand::of_dims(sizes);
}

Operand resized(Drawing& d, const Operands& arguments) {
  Dims sizes = d.x.sizes;
  sizes[d.axis_at(*arguments[0].integer())] = *arguments[1].integer();
  return Operand::of_dims(sizes);
}

Operand without(Drawing& d, const Operands& arguments) {
  Dims sizes = d.x.sizes;
  sizes.erase(sizes.begin() + d.axis_at(*arguments[0].integer()));
  return Operand::of_dims(sizes);
}

Operand slice(Drawing& d, std::int64_t size) {
  Operand result{.kind = Kind::Slice, .items = Operands(3)};
  const std::int64_t start = size > 1 && d.choices.percent(50) ? below(d, size) : 0;
  if (start > 0) result.items[0] = either_way_round(d, start, size);
  if (size > start && d.choices.percent(45)) {
    const std::int64_t stop = d.choices.between(start + 1, size);
    result.items[1] =
        stop == size ? Operand::of_integer(size + 2) : either_way_round(d, stop, size);
  }
  if (d.choices.percent(30)) result.items[2] = Operand::of_integer(d.choices.between(2, 3));
  return result;
}

Operand subscript(Drawing& d, const Operands& /*arguments*/) {
  Operand indices{.kind = Kind::Tuple};
  const auto count = static_cast<int>(d.rank() == 0 ? 0 : 1 + below(d, d.rank()));
  const bool from_end = count == 0 || (count < d.rank() && d.choices.percent(40));
  if (from_end) indices.items.push_back({.kind = Kind::Ellipsis});
  for (const std::int64_t size :
       std::span(d.x.sizes).subspan(from_end ? d.rank() - count : 0, count)) {
    if (d.choices.percent(10)) indices.items.emplace_back();
    const int kind = d.choices.weighted({6, size > 0 ? 2 : 0, 2});
    indices.items.push_back(kind == 0   ? slice(d, size)
                            : kind == 1 ? either_way_round(d, below(d, size), size)
                                        : Operand{.kind = Kind::Slice, .items = Operands(3)});
  }
  return indices;
}

// One or two axes get a tensor of indices. Two are paired, or broadcast against each other.
Operand advanced(Drawing& d, const Operands& /*arguments*/) {
  Dims chosen = d.choices.permutation(d.rank());
  chosen.resize(d.rank() > 1 && d.choices.percent(40) ? 2 : 1);
  std::int64_t count = d.x.sizes[chosen[0]];
  for (const std::int64_t axis : chosen) count = std::min(count, d.x.sizes[axis]);
  if (d.choices.percent(60)) count = 1 + below(d, count);
  const bool is_grid = chosen.size() == 2 && d.choices.percent(50);
  Operand indices{.kind = Kind::Tuple};
  indices.items.resize(std::ranges::max(chosen) + 1, {.kind = Kind::Slice, .items = Operands(3)});
  for (const std::int64_t axis : chosen) {
    Operand& index = indices.items[axis];
    index =
        d.resolve({.kind = Kind::Role,
                   .text = d.choices.percent(25) ? "index" : "distinct",
                   .items = {Operand::of_integer(d.x.sizes[axis]), Operand::of_integer(count)}});
    if (is_grid && axis == chosen[0])
      index = Operand::of_variable(
          d.builder.append_method(index.variable, "unsqueeze", {Operand::of_integer(1)}));
  }
  return indices;
}

}  // namespace

// clang-format off
const RoleTable& shape_roles() {
  static const RoleTable kRoles = {
    {"rank", [](Drawing& d, const Operands&) { return Operand::of_integer(d.rank()); }},
    {"numel", [](Drawing& d, const Operands&) { return Operand::of_integer(corpus::element_count(d.x.sizes)); }},
    {"size", [](Drawing& d, const Operands& a) { return size_of_axis(d, *a[0].integer()); }},
    {"axis", [](Drawing& d, const Operands&) { return either_way_round(d, below(d, d.rank()), d.rank()); }},
    {"axis2", axis2},
    {"axes", axes},
    {"order", [](Drawing& d, const Operands&) { return Operand::of_dims(d.choices.permutation(d.rank())); }},
    // These are all along `axis`.
    {"length", [](Drawing& d, const Operands&) { return size_of_axis(d, d.integer("axis")); }},
    {"position", [](Drawing& d, const Operands&) { return either_way_round(d, below(d, length(d)), length(d)); }},
    {"count", [](Drawing& d, const Operands&) { return Operand::of_integer(1 + below(d, length(d))); }},
    {"start", [](Drawing& d, const Operands&) { return Operand::of_integer(below(d, length(d))); }},
    {"span", [](Drawing& d, const Operands&) { return Operand::of_integer(1 + below(d, length(d) - d.integer("start"))); }},
    {"stop", [](Drawing& d, const Operands&) { const std::int64_t span = d.integer("span"); return Operand::of_integer(d.integer("start") + span); }},
    {"factors", [](Drawing& d, const Operands&) { return Operand::of_dims(factors_of(d, length(d), 2)); }},
    {"parts", parts},

    {"shape", shape},
    {"new_shape", new_shape},
    {"wider", wider},
    {"repeats", repeats},
    {"trailing", [](Drawing& d, const Operands&) { return sizes_from(d, d.rank() - (d.rank() > 1 && d.choices.percent(25) ? 2 : 1)); }},
    {"resized", resized},
    {"without", without},
    {"padding", padding},
    {"window", window},
    {"window_strides", window_strides},
    {"subscript", subscript},
    {"advanced", advanced},
  };
  return kRoles;
}
// clang-format on

}  // namespace fissure::fuzz
