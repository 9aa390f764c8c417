"""Pointwise ops. Those without a rule here go through torch's decompositions."""

import functools
import math
from typing import Any

import torch

from fissure._backend.builder import Number, Tensor, Unfusible, Value
from fissure._backend.lowering.rules import RULES, Operand, Result, aten, lowers, prims

_SAME_NAME = """
    abs acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor cos
    cosh erf erfc exp exp2 expm1 fmod gcd lgamma log log10 log1p log2 maximum minimum neg reciprocal
    remainder rsqrt sin sinh sqrt tan tanh
"""
_ROUNDINGS = "ceil floor round trunc"


def _plain(op: str, out: Result, *operands: Operand) -> Value:
    first, *rest = map(out.take, operands)
    return first.apply(op, *rest)


def _rounding(op: str, out: Result, x: Tensor) -> Value:
    return _plain(op, out, x) if x.dtype.is_floating_point else x


def _rank_in_promotion(x: Operand) -> tuple[int, int, torch.dtype]:
    """A higher category of dtype wins. Within one, tensors with axes beat those without, which beat
    numbers."""
    if isinstance(x, Value):
        dtype, tier = x.dtype, 2 if x.rank else 1
    elif isinstance(x, bool | torch.SymBool):
        dtype, tier = torch.bool, 0
    else:
        dtype = torch.int64 if isinstance(x, int | torch.SymInt) else torch.get_default_dtype()
        tier = 0
    return 2 if dtype.is_floating_point else int(dtype != torch.bool), tier, dtype


def _comparison(op: str, out: Result, a: Operand, b: Operand) -> Value:
    low, high = sorted(map(_rank_in_promotion, (a, b)), key=lambda rank: rank[:2])
    dtype = torch.promote_types(low[2], high[2]) if low[:2] == high[:2] else high[2]
    return out.builder.value(a, dtype).widened().apply(op, out.builder.value(b, dtype))


def _logical(op: str, out: Result, *operands: Operand) -> Value:
    return out.builder.pointwise(op, torch.bool, *operands)


def _classification(op: str, out: Result, x: Tensor) -> Value:
    return (x.widened() if x.dtype.is_floating_point else x.to(torch.float32)).apply(op)


for _name in _SAME_NAME.split():
    lowers(getattr(aten, _name), getattr(prims, _name))(functools.partial(_plain, _name))
for _name in _ROUNDINGS.split():
    lowers(getattr(aten, _name).default, getattr(prims, _name))(functools.partial(_rounding, _name))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    lowers(getattr(aten, _name), getattr(prims, _name))(functools.partial(_comparison, _name))
for _name in ("and", "or", "xor", "not"):
    lowers(getattr(aten, f"logical_{_name}"))(functools.partial(_logical, f"bitwise_{_name}"))
for _op, _name in {
    aten.frac: "frac",
    aten.relu: "relu",
    aten.sigmoid: "sigmoid",
    aten.silu: "silu",
    aten.erfinv: "erfinv",
    prims.erf_inv: "erfinv",
    prims.div: "div",
    aten.bitwise_left_shift: "shift_left",
    aten.bitwise_right_shift: "shift_right",
    aten.__lshift__: "shift_left",
    aten.__rshift__: "shift_right",
}.items():
    lowers(_op)(functools.partial(_plain, _name))
for _op, _name in {
    aten.isnan: "is_nan",
    aten.isinf: "is_inf",
    aten.isneginf: "is_neg_inf",
    aten.isposinf: "is_pos_inf",
    prims.isfinite: "is_finite",
    aten.signbit: "signbit",
    prims.signbit: "signbit",
}.items():
    lowers(_op)(functools.partial(_classification, _name))


def _is(x: Any, number: float) -> bool:
    return isinstance(x, int | float) and x == number


@lowers(aten.mul, prims.mul)
def mul(out: Result, a: Operand, b: Operand) -> Value:
    return _plain("bitwise_and" if out.dtype == torch.bool else "mul", out, a, b)


@lowers(aten.add, prims.add)
def add(out: Result, a: Operand, b: Operand, alpha: Number = 1) -> Value:
    scaled = b if _is(alpha, 1) else mul(out, b, alpha)
    return _plain("bitwise_or" if out.dtype == torch.bool else "add", out, a, scaled)


@lowers(aten.sub, prims.sub)
def sub(out: Result, a: Operand, b: Operand, alpha: Number = 1) -> Value:
    return _plain("sub", out, a, b if _is(alpha, 1) else mul(out, b, alpha))


@lowers(aten.rsub)
def rsub(out: Result, a: Operand, b: Operand, alpha: Number = 1) -> Value:
    return sub(out, b, a, alpha)


@lowers(aten.div)
def div(out: Result, a: Operand, b: Operand, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "floor":
        return floor_divide(out, a, b)
    x, y = out.take(a), out.take(b)
    if not out.dtype.is_floating_point:
        return x / y
    # On a GPU, eager too multiplies by the reciprocal of a number.
    by_reciprocal = y.rank is None and out.builder.device.type == "cuda"
    quotient = x * y.apply("reciprocal") if by_reciprocal else x / y
    return quotient.to(out.dtype).widened().apply("trunc") if rounding_mode else quotient


@lowers(aten.floor_divide)
def floor_divide(out: Result, a: Operand, b: Operand) -> Value:
    """Python's: the floor of the true quotient, which that of the rounded one need not be."""
    x, y = out.take(a), out.take(b)
    rest = x.apply("fmod", y)
    below = rest.apply("ne", 0) & (rest < 0).apply("ne", y < 0)
    if not out.dtype.is_floating_point:
        return x / y - below
    whole = ((x - rest) / y - below).apply("round")
    return y.apply("eq", 0).where(x / y, whole.apply("eq", 0).where(x / y * 0, whole))


@lowers(aten.pow, prims.pow)
def power(out: Result, base: Operand, exponent: Operand) -> Value:
    x = out.take(base)
    if _is(exponent, 1):
        return x
    if _is(exponent, 2):
        return x * x
    if _is(exponent, 3):
        return x * x * x
    if _is(exponent, -2) and out.dtype.is_floating_point:
        return (x * x).apply("reciprocal")
    for number, op in ((0.5, "sqrt"), (-0.5, "rsqrt"), (-1, "reciprocal")):
        if _is(exponent, number) and out.dtype.is_floating_point:
            return x.apply(op)
    return x.apply("pow", out.take(exponent))


@lowers(aten.sign, aten.sgn, prims.sign)
def sign(out: Result, x: Tensor) -> Value:
    return x if x.dtype == torch.bool else _plain("sign", out, x)


@lowers(aten.nextafter, prims.nextafter)
def nextafter(out: Result, a: Operand, b: Operand) -> Value:
    if out.dtype.itemsize < 4:
        raise Unfusible(f"Fissure has no nextafter for {out.dtype}")
    return _plain("nextafter", out, a, b)


def _ignoring_nan(op: str, out: Result, a: Operand, b: Operand) -> Value:
    x, y = out.take(a), out.take(b)
    return x.apply("ne", x).where(y, y.apply("ne", y).where(x, x.apply(op, y)))


lowers(aten.fmax)(functools.partial(_ignoring_nan, "maximum"))
lowers(aten.fmin)(functools.partial(_ignoring_nan, "minimum"))


@lowers(aten.copysign)
def copysign(out: Result, a: Operand, b: Operand) -> Value:
    magnitude = out.take(a).apply("abs")
    return out.take(b).apply("signbit").where(magnitude.apply("neg"), magnitude)


@lowers(aten.hardshrink_backward, aten.softshrink_backward)
def shrink_backward(out: Result, gradient: Tensor, x: Tensor, limit: Number) -> Value:
    return out.take(x).apply("abs").apply("le", limit).where(out.cast(0), gradient)


@lowers(aten.elu)
def elu(
    out: Result, x: Tensor, alpha: Number = 1, scale: Number = 1, input_scale: Operand = 1
) -> Value:
    """Eager's devices put a zero on different sides, which shows if `alpha` is not finite."""
    y = out.take(x)
    is_below = y.apply("le" if out.builder.device.type == "cuda" else "lt", 0)
    return is_below.where((y * input_scale).apply("expm1") * (out.take(alpha) * scale), y * scale)


@lowers(aten.celu)
def celu(out: Result, x: Tensor, alpha: Number = 1) -> Value:
    if _is(alpha, 0):
        raise Unfusible("its alpha is 0, which eager refuses")
    return elu(out, x, alpha, 1, out.take(alpha).apply("reciprocal"))


@lowers(aten.hardtanh_backward)
def hardtanh_backward(out: Result, gradient: Tensor, x: Tensor, low: Number, high: Number) -> Value:
    """Unlike torch's decomposition, eager does not round the bounds to a half."""
    y = out.take(x)
    return y.apply("le", low).where(out.cast(0), y.apply("ge", high).where(out.cast(0), gradient))


@lowers(aten.logit_backward.default)
def logit_backward(out: Result, gradient: Tensor, x: Tensor, eps: float | None = None) -> Value:
    """Torch's decomposition gives 0 for a NaN."""
    p = out.take(x)
    margin, beyond = (0.0, math.nan) if eps is None or eps < 0 else (eps, 0.0)
    is_beyond = (p < margin).apply("bitwise_or", p.apply("gt", 1 - margin))
    return is_beyond.where(out.take(beyond), out.take(gradient) / (p * (p.apply("neg") + 1)))


@lowers(aten.clamp, aten.clamp_min)
def clamp(out: Result, x: Tensor, min: Operand | None = None, max: Operand | None = None) -> Value:
    if any(isinstance(bound, float) and math.isnan(bound) for bound in (min, max)):
        raise Unfusible("a bound is NaN, which eager treats differently on each device")
    y = out.take(x)
    y = y if min is None else y.apply("maximum", out.take(min))
    return y if max is None else y.apply("minimum", out.take(max))


@lowers(aten.clamp_max)
def clamp_max(out: Result, x: Tensor, max: Operand) -> Value:
    return clamp(out, x, max=max)


@lowers(aten.where.self, prims.where)
def where(out: Result, condition: Tensor, a: Operand, b: Operand) -> Value:
    return condition.where(out.cast(a), b)


@lowers(aten.masked_fill)
def masked_fill(out: Result, x: Tensor, mask: Tensor, value: Operand) -> Value:
    return mask.where(out.cast(value), x)


@lowers(aten.lerp)
def lerp(out: Result, start: Tensor, end: Tensor, weight: Operand) -> Value:
    """Exactly `start` at weight 0, and exactly `end` at weight 1."""
    a, b, w = map(out.take, (start, end, weight))
    near = w.apply("abs") < 0.5
    return near.where(w, w - 1) * (b - a) + near.where(a, b)


@lowers(aten.addcmul)
def addcmul(out: Result, x: Tensor, a: Tensor, b: Tensor, value: Number = 1) -> Value:
    return out.take(x) + out.take(a) * out.take(b) * value


@lowers(aten.addcdiv)
def addcdiv(out: Result, x: Tensor, a: Tensor, b: Tensor, value: Number = 1) -> Value:
    return out.take(x) + out.take(a) / out.take(b) * value


def _is_at_most(out: Result, x: Tensor, limit: Number) -> Value:
    """Eager truncates the limit for integers. Only on a GPU does it round the limit to a half."""
    is_rounded = out.builder.device.type == "cuda"
    return out.take(x).apply("le", out.cast(limit) if is_rounded else limit)


@lowers(aten.threshold)
def threshold(out: Result, x: Tensor, limit: Number, value: Number) -> Value:
    return _is_at_most(out, x, limit).where(out.cast(value), x)


@lowers(aten.threshold_backward)
def threshold_backward(out: Result, gradient: Tensor, x: Tensor, limit: Number) -> Value:
    return _is_at_most(out, x, limit).where(out.cast(0), gradient)


@lowers(aten.native_dropout_backward)
def dropout_backward(out: Result, gradient: Tensor, mask: Tensor, scale: float) -> Value:
    return out.take(gradient) * mask * scale


@lowers(aten._to_copy, aten.clone, prims.clone, aten.lift_fresh_copy)
def copy_of(out: Result, x: Operand, **options: Any) -> Value:
    """The result's dtype and strides say all that the options do."""
    if options.get("pin_memory"):
        raise Unfusible("it pins memory")
    return x if isinstance(x, Value) else out.full(x)


@lowers(prims.convert_element_type)
def convert(out: Result, x: Tensor, dtype: torch.dtype) -> Value:
    return x


@lowers(aten.copy.default)
def copy(out: Result, target: Tensor, source: Tensor, non_blocking: bool = False) -> Value:
    return out.full(source.squeeze(range(source.rank - target.rank)))


COPIES = {op for op, rule in RULES.items() if rule in (copy_of, convert)}
