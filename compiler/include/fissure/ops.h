// A function for each op of <fissure/op.h>, and a few composites of them.
//
//     Value y = ops::sum(f, ops::mul(f, x, 2), {-1});
//
// Each takes the fusion first. A negative axis counts from the end. Nothing is promoted, and ranks
// are never aligned: use `cast` and `broadcast`.
#pragma once

#include <fissure/fusion.h>

#include <concepts>

namespace fissure::ops {

/// A value, or a number that becomes a constant of the dtype that its place calls for. A number
/// that an integer or bool dtype can't hold is refused.
struct Operand {
  Operand(Value value) : held(value) {}
  Operand(bool number) : held(Scalar(number)) {}
  Operand(std::integral auto number) : held(Scalar(static_cast<std::int64_t>(number))) {}
  Operand(std::floating_point auto number) : held(Scalar(static_cast<double>(number))) {}

  std::variant<Value, Scalar> held;
};

using Extents = std::vector<Operand>;

// The signatures that several ops share.

struct Unary {
  Op op;
  Value operator()(Fusion& f, Value x) const;
};

struct Binary {
  Op op;
  Value operator()(Fusion& f, Operand a, Operand b) const;
};

struct OverAxes {
  Op op;
  Value operator()(Fusion& f, Value x, Dims axes) const;
};

struct AlongAxis {
  Op op;
  Value operator()(Fusion& f, Value x, std::int64_t axis) const;
};

struct Lookup {
  Op op;
  Value operator()(Fusion& f, Value x, Value index, std::int64_t axis) const;
};
struct Scatter {
  Op op;
  Value operator()(Fusion& f, Value x, Value index, Operand source, std::int64_t axis) const;
};

// clang-format off
inline constexpr Unary
    abs{Op::Abs}, neg{Op::Neg}, relu{Op::Relu}, sign{Op::Sign}, ceil{Op::Ceil}, floor{Op::Floor},
    frac{Op::Frac}, round{Op::Round}, trunc{Op::Trunc},
    acos{Op::Acos}, acosh{Op::Acosh}, asin{Op::Asin}, asinh{Op::Asinh}, atan{Op::Atan},
    atanh{Op::Atanh}, cos{Op::Cos}, cosh{Op::Cosh}, erf{Op::Erf}, erfc{Op::Erfc},
    erfcinv{Op::Erfcinv}, erfinv{Op::Erfinv}, exp{Op::Exp}, exp2{Op::Exp2}, expm1{Op::Expm1},
    lgamma{Op::Lgamma}, log{Op::Log}, log10{Op::Log10}, log1p{Op::Log1p}, log2{Op::Log2},
    reciprocal{Op::Reciprocal}, rsqrt{Op::Rsqrt}, sigmoid{Op::Sigmoid}, silu{Op::Silu},
    sin{Op::Sin}, sinh{Op::Sinh}, sqrt{Op::Sqrt}, tan{Op::Tan}, tanh{Op::Tanh},
    bitwise_not{Op::BitwiseNot}, signbit{Op::Signbit}, is_finite{Op::IsFinite}, is_inf{Op::IsInf},
    is_nan{Op::IsNan}, is_neg_inf{Op::IsNegInf}, is_pos_inf{Op::IsPosInf},
    real{Op::Real}, imag{Op::Imag}, copy{Op::Copy}, cut{Op::Cut};

inline constexpr Binary
    add{Op::Add}, sub{Op::Sub}, mul{Op::Mul}, div{Op::Div}, fmod{Op::Fmod},
    remainder{Op::Remainder}, pow{Op::Pow}, atan2{Op::Atan2}, nextafter{Op::Nextafter},
    minimum{Op::Minimum}, maximum{Op::Maximum}, gcd{Op::Gcd},
    eq{Op::Eq}, ne{Op::Ne}, lt{Op::Lt}, le{Op::Le}, gt{Op::Gt}, ge{Op::Ge},
    bitwise_and{Op::BitwiseAnd}, bitwise_or{Op::BitwiseOr}, bitwise_xor{Op::BitwiseXor},
    shift_left{Op::ShiftLeft}, shift_right{Op::ShiftRight},
    logical_shift_right{Op::LogicalShiftRight}, complex{Op::Complex};

inline constexpr OverAxes
    permute{Op::Permute}, squeeze{Op::Squeeze}, broadcast{Op::Broadcast}, flip{Op::Flip},
    sum{Op::Sum}, prod{Op::Prod}, max{Op::Max}, min{Op::Min}, mean{Op::Mean};

inline constexpr AlongAxis
    size{Op::Size}, argmax{Op::Argmax}, argmin{Op::Argmin},
    cumsum{Op::Cumsum}, cumprod{Op::Cumprod}, cummax{Op::Cummax}, cummin{Op::Cummin};

inline constexpr Lookup
    index_select{Op::IndexSelect}, gather{Op::Gather}, take_along_axis{Op::TakeAlongAxis};

inline constexpr Scatter
    scatter{Op::Scatter}, scatter_add{Op::ScatterAdd}, scatter_max{Op::ScatterMax},
    scatter_min{Op::ScatterMin};
// clang-format on

/// `start:stop:step` on one axis.
struct Range {
  std::int64_t axis;
  Operand start;
  Operand stop;
  std::int64_t step = 1;
};

struct Padding {
  std::int64_t axis;
  Operand before;
  Operand after;
};

Value where(Fusion& f, Value condition, Operand a, Operand b);
Value cast(Fusion& f, Value x, DType dtype);
Value reshape(Fusion& f, Value x, const Extents& shape);
Value expand(Fusion& f, Value x, const Extents& shape);
Value slice(Fusion& f, Value x, std::vector<Range> ranges);
Value pad(Fusion& f, Value x, std::vector<Padding> paddings, Operand fill = 0);
Value cat(Fusion& f, std::vector<Value> tensors, std::int64_t axis);
Value full(Fusion& f, const Extents& shape, Value scalar);
Value iota(Fusion& f, Operand length);
/// Random numbers from 0 to `scale`, which gives the dtype. Each op that shares a seed needs an
/// offset of its own.
Value uniform(Fusion& f, const Extents& shape, Value scale, Operand seed, Operand offset = 0);
Value var(Fusion& f, Value x, Dims axes, Operand correction = 1);
Value matmul(Fusion& f, Value a, Value b);
Value linear(Fusion& f, Value x, Value weight, std::optional<Value> bias = std::nullopt);
Value grouped_matmul(Fusion& f, Value a, Value b, Value ends);
Value embedding(Fusion& f, Value table, Value index);
Value argsort(Fusion& f, Value x, std::int64_t axis, bool descending = false);
Value topk(Fusion& f, Value x, Operand k, std::int64_t axis, bool largest = true);

// Composites.

/// A constant for each size that is known, and a Size for each that is not.
Extents shape_of(Fusion& f, Value x);

/// Axis i of x becomes `axes[i]` of the result, which has `shape`. The axes ascend.
Value broadcast_in_dim(Fusion& f, Value x, const Extents& shape, const Dims& axes);

/// Drops `axis`, keeping the position `index`, which counts from the end if negative. A view.
Value select(Fusion& f, Value x, Operand index, std::int64_t axis);

/// start, start + step, start + 2 step, ...
Value iota(Fusion& f, Operand length, Operand start, Operand step, DType dtype);

/// Standard normal numbers of f32 or f64, each from one uniform number.
Value normal(Fusion& f, const Extents& shape, DType dtype, Operand seed, Operand offset = 0);

/// Zeroes the elements of the last two axes that lie below the given diagonal.
Value triu(Fusion& f, Value x, Operand diagonal = 0);

/// As torch.lerp: exactly `start` at weight 0, and exactly `end` at weight 1.
Value lerp(Fusion& f, Operand start, Operand end, Operand weight);

/// Propagates NaN. If the bounds cross, `high` wins.
Value clamp(Fusion& f, Value x, std::optional<Operand> low, std::optional<Operand> high);

/// `value` where x <= `limit`, and x elsewhere.
Value threshold(Fusion& f, Value x, Operand limit, Operand value);

/// a + b * (c * scale).
Value addcmul(Fusion& f, Value a, Value b, Value c, Operand scale);

struct VarMean {
  Value var;
  Value mean;
};
VarMean var_mean(Fusion& f, Value x, const Dims& axes, Operand correction = 1);

struct Welford {
  Value mean;
  Value squared_deviations;  ///< Their sum.
  Value count;               ///< An i64 tensor of the same shape.
};
Welford welford(Fusion& f, Value x, const Dims& axes);

}  // namespace fissure::ops
