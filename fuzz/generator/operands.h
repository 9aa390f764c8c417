// Finding or making the operands that a step needs. Each of these may add inputs and ops.
#pragma once

#include "fuzz/generator/builder.h"

namespace fissure::fuzz {

/// A new input of a typical size; by default, of a typical rank too.
Value fresh_tensor(Builder& builder, std::optional<int> rank = std::nullopt,
                   std::optional<DType> dtype = std::nullopt);

/// Mostly the newest tensor, or one that nothing reads yet.
Value pick_tensor(Builder& builder, int least_rank = 0);

/// A tensor of exactly this shape.
Value tensor_of(Builder& builder, const Shape& shape, DType dtype, Value other_than = {});

/// A tensor that stretches to this shape.
Value tensor_for(Builder& builder, const Shape& shape, DType dtype, Value other_than = {});

/// A constant, an input, a size, or something computed from them.
Value draw_scalar(Builder& builder, DType dtype);

/// A second operand for a pointwise op on x: a tensor or a scalar of its dtype.
Value partner_of(Builder& builder, Value x);

/// An i64 scalar with this value.
Value extent(Builder& builder, const Extent& value);

/// A tensor of this shape, whose values are all from 0 to below `bound`.
Value draw_index(Builder& builder, const Shape& shape, const Extent& bound);

/// Random numbers, mostly from 0 to 1, whose seed is a scalar or a tensor.
Value draw_uniform(Builder& builder, const Shape& shape, DType dtype);

/// x, cast only if it has another dtype.
Value as(Builder& builder, Value x, DType dtype);

/// x, cast only if the op does not take its dtype.
Value as_operand_of(Builder& builder, Value x, Op op);

/// Mostly something made from x that has the role; now and then x itself, whatever it holds.
Value in_role(Builder& builder, Value x, Role role, const Extent& bound = {});

/// x with new axes of size 1, so that its own become the ascending `axes` of a tensor of `rank`.
Value placed_on(Builder& builder, Value x, const Dims& axes, int rank);

Value reshaped(Builder& builder, Value x, const Shape& shape);
Value expanded(Builder& builder, Value x, const Shape& shape);
Value sliced(Builder& builder, Value x, int axis, const Extent& start, const Extent& stop,
             std::int64_t step = 1);

/// At least one axis, ascending: mostly the innermost or the outermost ones.
Dims draw_axes(Choices& choices, int rank);
int draw_axis(Choices& choices, int rank);

/// The axes below `rank` that are not among these.
Dims other_axes(const Dims& axes, int rank);

}  // namespace fissure::fuzz
