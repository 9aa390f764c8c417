// The primitive operations of a fusion. <fissure/ops.h> has a function for each of them.
//
// The graph is explicit. Nothing is promoted: the operands of an op have one dtype, unless noted.
// There is no arithmetic on floats narrower than f32: they are taken only by casts, copies, views,
// Where, lookups, Scatter, Full and, for f16 and bf16, the library ops. An "extent" is a scalar of
// dtype i64. Axes are stored counted from zero; Fusion::apply also takes them from the end, and a
// set of them in any order.
//
// No op traps, and the simulator and the GPU agree on all of the following.
//
// Integers wrap, so Abs and Neg keep the lowest integer, and so does Div by -1. Div truncates; Fmod
// takes the dividend's sign and Remainder the divisor's. With a divisor of 0, Div gives 0 and the
// other two give the dividend. A shift by a count outside [0, bits) shifts everything out, leaving
// 0, or the sign for ShiftRight. Pow with a negative exponent is 0, unless the base is 1 or -1. Gcd
// is that of the magnitudes.
//
// Floating point keeps NaN, infinities and subnormals. The sign and payload of a NaN that an op or
// cast gives are unspecified. Add, Sub, Mul, Div, Reciprocal and Sqrt round correctly, though a Mul
// may fuse with an Add or Sub, and an f32 softmax may multiply by its sum's reciprocal. The other
// functions are as accurate as CUDA's without fast math; Sigmoid is 1 / (1 + Exp(-x)) and Silu is x
// / (1 + Exp(-x)). Round takes ties to even. Frac is x - Trunc(x). Sign gives 0 for NaN. Relu,
// Minimum and Maximum propagate NaN; Relu keeps -0, and the other two order it below +0.
//
// Cast to a floating dtype rounds once, to nearest even, except that an integer goes to a narrow
// float by way of f32, and that f8e4m3 saturates at 448. From floating point to an integer it
// truncates and saturates, and NaN gives 0. Between integers it wraps. To bool it asks "not zero".
//
// A complex value is always a tensor, and so is all that a pointwise op pairs it with. It is taken
// by the ops that move elements, whose scalar operand then has the dtype of a part, and by Sum,
// Mean, Cumsum, ScatterAdd and the pointwise ops in docs/reference/fusions.md. Those have C's
// branch cuts. Cast to a real dtype takes the real part, and Abs gives the dtype of a part.
#pragma once

#include <cstdint>

namespace fissure {

// clang-format off
enum class Op : std::uint8_t {
  Input,
  Constant,

  // Pointwise ops. An operand is a scalar or a tensor; the tensors have one rank, and on each axis
  // one size, except that an axis of size 1 stretches. With only scalars the result is a scalar.
  Abs, Neg, Relu, Sign, Ceil, Floor, Frac, Round, Trunc,
  Acos, Acosh, Asin, Asinh, Atan, Atanh, Cos, Cosh, Erf, Erfc, Erfcinv, Erfinv, Exp, Exp2, Expm1,
  Lgamma, Log, Log10, Log1p, Log2, Reciprocal, Rsqrt, Sigmoid, Silu, Sin, Sinh, Sqrt, Tan, Tanh,
  BitwiseNot, Signbit, IsFinite, IsInf, IsNan, IsNegInf, IsPosInf,
  Add, Sub, Mul, Div, Fmod, Remainder, Pow, Atan2, Nextafter, Minimum, Maximum, Gcd,
  Eq, Ne, Lt, Le, Gt, Ge,
  BitwiseAnd, BitwiseOr, BitwiseXor, ShiftLeft, ShiftRight, LogicalShiftRight,
  Where,  // (bool condition, a, b)
  Cast,   // (x), to the node's dtype

  Real, Imag,  // (complex x): that part, and no view of x
  Complex,     // (real part, imaginary part) of f32 or f64, which stretch as pointwise operands

  Copy,  // (x): the same values, and no view of x
  Cut,   // (x): a copy that is stored, so that its readers run in a later kernel

  // Views.
  Permute,    // (x); attributes: for each axis of the result, the axis of x
  Reshape,    // (x, extents...), row-major; one extent may be -1
  Squeeze,    // (x); attributes: ascending axes, each of size 1 at the call
  Broadcast,  // (x); attributes: the ascending axes of the result that are new, of size 1
  Expand,     // (x, one extent per axis); -1 keeps a size, and only a size of 1 can change
  Slice,      // (x, start, stop, start, stop, ...); attributes: axis, step, axis, step, ... with
              // ascending axes and steps above 0. Bounds wrap and clamp as Python's do.
  Flip,       // (x); attributes: ascending axes

  Pad,  // (x, scalar fill, before, after, before, after, ...); attributes: ascending axes. A
        // negative width crops; the two may not crop more than the axis has.
  Cat,  // (tensors...); attributes: axis

  Size,  // (x); attributes: axis. The result is an extent.
  Full,  // (scalar, extents...)
  Iota,  // (extent): 0, 1, 2, ... as i64
  // (scalar of f32 or f64, seed, offset, extents...): that scalar times random numbers in [0, 1).
  // The seed and the offset are i64 scalars or tensors of rank 0. Philox4x32-10, keyed by the seed,
  // on the counters (0, offset), (1, offset) and so on, gives a stream of words. In row-major order,
  // an f32 takes the upper 24 bits of one, and an f64 the upper 27 and 26 bits of two.
  Uniform,

  // Reductions: (x); attributes: at least one ascending axis. Those axes are dropped and the dtype
  // is kept. Over no elements they give the identity; Mean and Var give NaN.
  Sum, Prod, Max, Min, Mean,
  Var,  // (x, extent correction >= 0): divides by max(count - correction, 0)
  // One axis, which may not be empty. The i64 position of the first NaN, or else the first extreme.
  Argmax, Argmin,

  // Inclusive scans: (x); attributes: axis.
  Cumsum, Cumprod, Cummax, Cummin,

  // Lookups; attributes: axis. An index is an i64 or i32 tensor of values in [0, size). One out of
  // range reaches no memory outside x, makes what depends on it unspecified (for a scatter, the
  // whole result), and raises Executable's flag.
  IndexSelect,    // (x, index of rank 1)
  Gather,         // (x, index of x's rank, no larger than x on the other axes): the index's shape
  TakeAlongAxis,  // (x, index of x's rank); on the other axes, the two stretch as pointwise operands
  Scatter,        // (x, index, tensor or scalar source), as torch.scatter. Where indices repeat,
                  // any one of their values lands, and calls may differ.
  // As Scatter, but all values are joined with the element that they meet. Floats add in any order.
  ScatterAdd, ScatterMax, ScatterMin,

  // Library ops, which libtorch runs as segments of their own, but for Embedding: that is a lookup,
  // and is fused as one.
  Matmul,     // (a, b) of a floating dtype, as torch.matmul
  Linear,     // (x, weight of rank 2[, bias of rank 1]) of a floating dtype
  // (a, b, i32 or i64 ends of rank 1), as torch's grouped_mm. Group g runs from the end before it,
  // or 0, to its own: over the rows of a for [m, k] x [g, k, n], over the columns of b for
  // [g, m, k] x [k, n], and over k for [m, k] x [k, n], which gives [g, m, n]. Ends are clamped
  // between the one before and the size. Rows and columns past the last are zero.
  GroupedMatmul,
  Embedding,  // (table of rank 2, index of any rank)
  Argsort,    // (x), stable, NaN as the largest; attributes: axis, descending
  Topk,       // (x, extent k): i64 positions, best first, ties in any order; attributes: axis, largest
};
// clang-format on

}  // namespace fissure
