#include "fuzz/generator/operands.h"

#include <numeric>

#include "compiler/graph/op_table.h"
#include "fuzz/generator/data.h"

namespace fissure::fuzz {
namespace {

// Searches look at this many of the newest tensors, so that a case takes time linear in its ops.
constexpr std::size_t kWindow = 48;

std::vector<Value> newest_tensors(const Builder& builder) {
  const std::vector<Value>& all = builder.tensors();
  return {all.rbegin(), all.rbegin() + std::min(all.size(), kWindow)};
}

// For each axis of `from`, an axis of `to` that it stretches to, trying those in `order`.
std::optional<Dims> match_axes(const Shape& from, const Shape& to, const Dims& order) {
  Dims match(from.size(), -1);
  Dims free = order;
  for (const bool units : {false, true}) {
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      if ((from[axis] == 1) != units) continue;
      const auto found = std::ranges::find_if(
          free, [&](auto target) { return from[axis].stretches_to(to[target]); });
      if (found == free.end()) return std::nullopt;
      match[axis] = *found;
      free.erase(found);
    }
  }
  return match;
}

std::optional<Value> reuse_for(Builder& builder, const Shape& shape, Value other_than) {
  Choices& choices = builder.choices;
  const auto rank = static_cast<int>(shape.size());
  const bool shuffles = choices.percent(25);
  const Dims order = shuffles ? choices.permutation(rank) : other_axes({}, rank);
  std::vector<std::pair<Value, Dims>> fits;
  std::vector<int> weights;
  for (const Value tensor : newest_tensors(builder)) {
    const Shape& has = builder.facts(tensor).shape;
    const bool as_it_is = !shuffles && std::ranges::equal(has, shape, &Extent::stretches_to);
    const std::optional<Dims> match = as_it_is ? order : match_axes(has, shape, order);
    if (!match || (tensor == other_than && std::ranges::is_sorted(*match))) continue;
    fits.emplace_back(tensor, *match);
    weights.push_back(builder.facts(tensor).is_read ? 1 : 4);
  }
  if (fits.empty()) return std::nullopt;
  auto [tensor, match] = fits[choices.weighted(weights)];
  if (!std::ranges::is_sorted(match)) {
    Dims permutation = other_axes({}, static_cast<int>(match.size()));
    std::ranges::sort(permutation, {}, [&match = match](auto axis) { return match[axis]; });
    tensor = builder.apply(Op::Permute, {tensor}, permutation);
    std::ranges::sort(match);
  }
  return placed_on(builder, tensor, match, rank);
}

Value fresh_for(Builder& builder, const Shape& shape, DType dtype) {
  Choices& choices = builder.choices;
  const auto rank = static_cast<int>(shape.size());
  if (builder.swarm.has(Trait::HostTensors) && choices.percent(40)) {
    return placed_on(builder, builder.host_input(dtype), {}, rank);
  }
  if (!choices.percent(55)) return builder.input(dtype, shape);
  const bool drops_axes = builder.swarm.allows(Op::Broadcast) && choices.percent(50);
  Shape own;
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    Extent size = shape[axis];
    if (choices.percent(50)) {
      if (drops_axes) continue;
      size = 1;
    } else if (builder.swarm.has(Trait::SymbolicSizes) && choices.percent(15)) {
      size.in[choices.below(kVariants)] = 1;  // It stretches in some calls only.
    }
    own.push_back(size);
    axes.push_back(axis);
  }
  return placed_on(builder, builder.input(dtype, own), axes, rank);
}

struct KnownSize {
  Extent size;
  Value tensor;
  int axis;
};

// One of the tensors that have each size.
std::vector<KnownSize> known_sizes(Builder& builder) {
  std::vector<Value> tensors = newest_tensors(builder);
  if (builder.choices.percent(50)) std::ranges::reverse(tensors);
  std::vector<KnownSize> sizes;
  for (const Value tensor : tensors) {
    for (int axis = 0; axis < builder.rank(tensor); ++axis) {
      const Extent& size = builder.facts(tensor).shape[axis];
      if (std::ranges::find(sizes, size, &KnownSize::size) == sizes.end()) {
        sizes.push_back({size, tensor, axis});
      }
    }
  }
  return sizes;
}

Value size_of(Builder& builder, const KnownSize& known) {
  return builder.apply(Op::Size, {known.tensor}, {known.axis});
}

std::optional<Value> extent_from_sizes(Builder& builder, const Extent& value) {
  const std::vector<KnownSize> sizes = known_sizes(builder);
  const auto equal = std::ranges::find(sizes, value, &KnownSize::size);
  if (equal != sizes.end()) return size_of(builder, *equal);
  if (!builder.swarm.allows(Trait::ScalarOps) || value.most() > builder.swarm.most_elements) {
    return std::nullopt;
  }
  for (const KnownSize& a : sizes) {
    const auto with = [&](Op op, std::int64_t number) {
      return builder.apply(op, {size_of(builder, a), builder.constant(number, DType::I64)});
    };
    const std::int64_t times = value.most() / std::max<std::int64_t>(a.size.most(), 1);
    const std::int64_t parts = a.size.most() / std::max<std::int64_t>(value.most(), 1);
    if (times > 1 && a.size * times == value) return with(Op::Mul, times);
    if (parts > 1 && a.size / parts == value) return with(Op::Div, parts);
    if (!value.is_fixed() && (value - a.size).is_fixed())
      return with(Op::Add, (value - a.size).in[0]);
    for (const KnownSize& b : sizes) {
      if (a.size.most() > value.most() || b.size.most() > value.most()) continue;
      const Op op = a.size * b.size == value ? Op::Mul : Op::Add;
      if (op == Op::Mul || a.size + b.size == value) {
        return builder.apply(op, {size_of(builder, a), size_of(builder, b)});
      }
    }
  }
  return std::nullopt;
}

Value plain_scalar(Builder& builder, DType dtype) {
  Choices& choices = builder.choices;
  const Swarm& swarm = builder.swarm;
  if (swarm.has(Trait::RuntimeScalars) && choices.percent(45)) return builder.scalar_input(dtype);
  if (swarm.has(Trait::RuntimeExtents) && choices.percent(25)) {
    const std::vector<KnownSize> sizes = known_sizes(builder);
    if (!sizes.empty()) return as(builder, size_of(builder, choices.one_of(sizes)), dtype);
  }
  return builder.constant(draw_number(choices, swarm, dtype), dtype);
}

}  // namespace

Value fresh_tensor(Builder& builder, std::optional<int> rank, std::optional<DType> dtype) {
  Choices& choices = builder.choices;
  const Swarm& swarm = builder.swarm;
  if (!rank) {
    rank = choices.percent(12) ? choices.below(std::min(swarm.rank + 1, swarm.max_rank) + 1)
                               : swarm.rank;
  }
  if (!dtype) dtype = choices.one_of(swarm.dtypes);
  const Shape familiar =
      builder.tensors().empty() ? Shape() : builder.shape(builder.tensors().back());
  return builder.input(*dtype, draw_shape(choices, swarm, *rank, swarm.elements, familiar));
}

Value pick_tensor(Builder& builder, int least_rank) {
  Choices& choices = builder.choices;
  std::vector<Value> tensors = newest_tensors(builder);
  std::erase_if(tensors, [&](Value tensor) { return builder.rank(tensor) < least_rank; });
  if (tensors.empty() || choices.percent(2)) {
    require(least_rank <= builder.swarm.max_rank);
    return fresh_tensor(builder, least_rank > 0
                                     ? std::optional(std::max(builder.swarm.rank, least_rank))
                                     : std::nullopt);
  }
  // A graph that went on from every reduction would soon be made of single elements.
  const bool has_dwindled = element_count(builder.facts(tensors[0]).shape).most() <= 1;
  if (!choices.percent(has_dwindled ? 60 : builder.swarm.branch_percent)) return tensors[0];
  std::vector<int> weights;
  weights.reserve(tensors.size());
  for (const Value tensor : tensors) weights.push_back(builder.facts(tensor).is_read ? 1 : 2);
  return tensors[choices.weighted(weights)];
}

Value tensor_of(Builder& builder, const Shape& shape, DType dtype, Value other_than) {
  if (builder.choices.percent(builder.swarm.reuse_percent)) {
    if (const std::optional<Value> found = reuse_for(builder, shape, other_than)) {
      return expanded(builder, as(builder, *found, dtype), shape);
    }
  }
  return builder.input(dtype, shape);
}

Value tensor_for(Builder& builder, const Shape& shape, DType dtype, Value other_than) {
  Choices& choices = builder.choices;
  const Swarm& swarm = builder.swarm;
  std::optional<Value> tensor;
  if (choices.percent(swarm.reuse_percent)) tensor = reuse_for(builder, shape, other_than);
  if (!tensor) {
    const bool converts = swarm.allows(Op::Cast) && choices.percent(35);
    tensor = fresh_for(builder, shape, converts ? choices.one_of(swarm.dtypes) : dtype);
  }
  tensor = as(builder, *tensor, dtype);
  return choices.percent(12) ? expanded(builder, *tensor, shape) : *tensor;
}

Value draw_scalar(Builder& builder, DType dtype) {
  Choices& choices = builder.choices;
  if (!builder.swarm.has(Trait::ScalarOps) || !choices.percent(50))
    return plain_scalar(builder, dtype);
  const OpInfo& any =
      all_ops()[choices.between(static_cast<int>(Op::Abs), static_cast<int>(Op::Where))];
  const OpInfo& row = builder.swarm.exact && any.cost > 3 ? info(Op::Add) : any;
  require(!is_complex(dtype));
  const DType own = row.takes(dtype) ? dtype : row.takes(DType::F64) ? DType::F64 : DType::I64;
  std::vector<Value> operands;
  operands.reserve(row.arity);
  for (int i = 0; i < row.arity; ++i) {
    operands.push_back(plain_scalar(builder, row.op == Op::Where && i == 0 ? DType::Bool : own));
  }
  return as(builder, builder.apply(row.op, operands), dtype);
}

Value partner_of(Builder& builder, Value x) {
  Choices& choices = builder.choices;
  const int kind = choices.weighted({is_complex(builder.dtype(x)) ? 0 : 25, 72, 3});
  if (kind == 0) return draw_scalar(builder, builder.dtype(x));
  if (kind == 2) return x;
  Shape shape = builder.shape(x);
  for (Extent& size : shape) {
    if (size == 1 && choices.percent(50))
      size = draw_extent(choices, builder.swarm, builder.room(shape));
  }
  return tensor_for(builder, shape, builder.dtype(x), x);
}

Value extent(Builder& builder, const Extent& value) {
  const Swarm& swarm = builder.swarm;
  if (value.is_fixed() && !(swarm.has(Trait::RuntimeExtents) && builder.choices.percent(30))) {
    return builder.constant(value.in[0], DType::I64);
  }
  require(swarm.allows(Trait::RuntimeExtents));
  if (swarm.allows(Op::Size) &&
      !(swarm.has(Trait::RuntimeScalars) && builder.choices.percent(35))) {
    if (const std::optional<Value> computed = extent_from_sizes(builder, value)) return *computed;
  }
  return builder.scalar_input(DType::I64, Role::Extent, value);
}

Value draw_index(Builder& builder, const Shape& shape, const Extent& bound) {
  Choices& choices = builder.choices;
  require(bound.least() > 0);
  const bool narrow = !builder.swarm.allows(DType::I64) ||
                      (builder.swarm.allows(DType::I32) && choices.percent(30));
  const DType dtype = narrow ? DType::I32 : DType::I64;
  const int kind = choices.weighted({6, 1, 2, 1});
  if (kind == 0) return builder.input(dtype, shape, Role::Index, bound);
  if (kind == 1) {
    Shape narrower = shape;
    if (!shape.empty()) narrower[choices.below(std::ssize(shape))] = 1;
    return expanded(builder, builder.input(dtype, narrower, Role::Index, bound), shape);
  }
  const Value any = tensor_of(builder, shape, dtype);
  const auto number = [&](const Extent& value) {
    return value.is_fixed() ? builder.constant(value.in[0], dtype)
                            : as(builder, extent(builder, value), dtype);
  };
  if (kind == 2) return builder.apply(Op::Remainder, {any, number(bound)});
  return builder.apply(Op::Minimum,
                       {builder.apply(Op::Maximum, {any, number(0)}), number(bound - 1)});
}

Value draw_uniform(Builder& builder, const Shape& shape, DType dtype) {
  Choices& choices = builder.choices;
  std::vector<Value> operands = {choices.percent(30) ? draw_scalar(builder, dtype)
                                                     : builder.constant(1.0, dtype)};
  for (int i = 0; i < 2; ++i) {
    const bool is_tensor = builder.swarm.allows(DType::I64) && choices.percent(i == 0 ? 40 : 15);
    operands.push_back(is_tensor ? tensor_of(builder, {}, DType::I64)
                                 : draw_scalar(builder, DType::I64));
  }
  for (const Extent& size : shape) operands.push_back(extent(builder, size));
  return builder.apply(Op::Uniform, operands);
}

Value as(Builder& builder, Value x, DType dtype) {
  return builder.dtype(x) == dtype ? x : builder.cast(x, dtype);
}

Value as_operand_of(Builder& builder, Value x, Op op) {
  if (info(op).takes(builder.dtype(x))) return x;
  std::vector<DType> taken;
  for (const DType dtype : kAllDTypes) {
    if (info(op).takes(dtype) && builder.swarm.allows(dtype)) taken.push_back(dtype);
  }
  require(!taken.empty());
  const bool is_usual = taken[0] == DType::F32 && !builder.choices.percent(15);
  return builder.cast(x, is_usual ? DType::F32 : builder.choices.one_of(taken));
}

Value in_role(Builder& builder, Value x, Role role, const Extent& bound) {
  const DType dtype = builder.dtype(x);
  if (builder.draft[x].is_scalar || builder.choices.percent(12) ||
      builder.assign_role(x, role, bound)) {
    return x;
  }
  const auto number = [&](std::int64_t value) { return builder.constant(value, dtype); };
  Value result = x;
  builder.attempt([&] {
    if (role == Role::Positive) {
      result = builder.apply(Op::Add, {builder.apply(Op::Abs, {x}), number(1)});
    } else if (role == Role::Unit) {
      result = builder.apply(Op::Sigmoid, {x});
    } else if (role == Role::Factor && is_integer(dtype)) {
      result = builder.apply(Op::BitwiseOr, {x, number(1)});
    } else if (role == Role::Factor && bound.most() > 4) {
      result =
          builder.apply(Op::Where, {builder.apply(Op::Lt, {x, number(1)}), number(-1), number(1)});
    }
  });
  return result;
}

Value placed_on(Builder& builder, Value x, const Dims& axes, int rank) {
  if (std::ssize(axes) == rank) return x;
  return builder.apply(Op::Broadcast, {x}, other_axes(axes, rank));
}

Value reshaped(Builder& builder, Value x, const Shape& shape) {
  require(std::ssize(shape) <= builder.swarm.max_rank);
  std::int64_t inferred = std::ranges::find(shape, false, &Extent::is_fixed) - shape.begin();
  if (inferred == std::ssize(shape)) {
    inferred = !shape.empty() && builder.choices.percent(20) ? builder.choices.below(inferred) : -1;
  } else if (builder.swarm.allows(Trait::RuntimeExtents) && builder.choices.percent(40)) {
    inferred = -1;
  }
  if (element_count(shape).least() == 0) inferred = -1;
  std::vector<Value> operands = {x};
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    operands.push_back(extent(builder, axis == inferred ? -1 : shape[axis]));
  }
  return builder.apply(Op::Reshape, operands);
}

Value expanded(Builder& builder, Value x, const Shape& shape) {
  const Shape from = builder.shape(x);
  if (from == shape) return x;
  std::vector<Value> operands = {x};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool keeps = from[axis] == shape[axis] && !builder.choices.percent(25);
    operands.push_back(extent(builder, keeps ? -1 : shape[axis]));
  }
  return builder.apply(Op::Expand, operands);
}

Value sliced(Builder& builder, Value x, int axis, const Extent& start, const Extent& stop,
             std::int64_t step) {
  return builder.apply(Op::Slice, {x, extent(builder, start), extent(builder, stop)}, {axis, step});
}

Dims draw_axes(Choices& choices, int rank) {
  Dims axes = other_axes({}, rank);
  const int kind = choices.weighted({4, 3, 4});
  const std::int64_t count = choices.percent(35) ? choices.between(1, rank) : 1;
  if (kind == 0) std::ranges::reverse(axes);
  if (kind == 2) axes = choices.permutation(rank);
  axes.resize(count);
  std::ranges::sort(axes);
  return axes;
}

int draw_axis(Choices& choices, int rank) {
  return rank - 1 - static_cast<int>(choices.percent(70) ? choices.below(rank) : 0);
}

Dims other_axes(const Dims& axes, int rank) {
  Dims others(rank);
  std::iota(others.begin(), others.end(), 0);
  std::erase_if(others, [&](std::int64_t axis) { return std::ranges::count(axes, axis) > 0; });
  return others;
}

}  // namespace fissure::fuzz
