"""Pointwise ops, with nvFuser's promotion.

Results of half-precision operands are Float and are not cast back, and a Python float is a Double.
An op that needs no rule of its own here is taken from the compiler's table.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, overload

from fissure._arguments import as_dtype
from fissure._dtypes import (
    COMPLEX,
    FLOATS,
    INTEGERS,
    NARROW,
    DataType,
    category,
    graph_name,
    part_of,
    to_complex,
    to_floating,
    widen_half,
)
from fissure._graph import OPS
from fissure._layout import axis_order_of
from fissure._ops.base import Base, named, op
from fissure._values import Number, Operand, Scalar, Tensor, Val
from fissure.errors import UserError


class Unary(Protocol):
    @overload
    def __call__(self, arg: Tensor, /) -> Tensor: ...
    @overload
    def __call__(self, arg: Scalar | Number, /) -> Scalar: ...
    @overload
    def __call__(self, arg: Val, /) -> Val: ...


class Binary(Protocol):
    @overload
    def __call__(self, a: Tensor, b: Operand, /) -> Tensor: ...
    @overload
    def __call__(self, a: Scalar | Number, b: Tensor, /) -> Tensor: ...
    @overload
    def __call__(self, a: Scalar | Number, b: Scalar | Number, /) -> Scalar: ...


# A rule takes the operands' common dtype to the one that the op works in.
Rule = Callable[[DataType], DataType]


def _kept(dtype: DataType) -> DataType:
    return dtype


def _logical(_: DataType) -> DataType:
    return DataType.Bool


def _bitwise(dtype: DataType) -> DataType:
    if category(dtype) > 1:
        raise UserError(f"the operands must be integers or Bool, not {dtype}")
    return dtype


def _integral(dtype: DataType) -> DataType:
    if dtype not in INTEGERS:
        raise UserError(f"the operands must be integers, not {dtype}")
    return dtype


def _full_precision(dtype: DataType) -> DataType:
    if dtype in NARROW:
        raise UserError(f"the operands must promote to Float or Double, not to {dtype}")
    return to_floating(dtype)


def _pointwise(name: str, rule: Rule, primitive: str | None = None) -> Any:
    arity = OPS[primitive or name].arity

    def method(self: "PointwiseOps", *operands: Operand) -> Any:
        if len(operands) != arity:
            raise TypeError(f"{name}() takes {arity} operand(s), not {len(operands)}")
        return self._compute(primitive or name, rule, operands)

    return named(name, method)


def _rounding(name: str) -> Any:
    def method(self: "PointwiseOps", arg: Operand, /) -> Any:
        x = self._fusion.operand(arg)
        return self._compute(name, _kept, [x]) if category(x._dtype) > 1 else self.set(x)

    return named(name, method)


class PointwiseOps(Base):
    # From the compiler's table.
    acos: Unary
    acosh: Unary
    asin: Unary
    asinh: Unary
    atan: Unary
    atanh: Unary
    cos: Unary
    cosh: Unary
    erf: Unary
    erfc: Unary
    erfcinv: Unary
    erfinv: Unary
    exp: Unary
    exp2: Unary
    expm1: Unary
    lgamma: Unary
    log: Unary
    log10: Unary
    log1p: Unary
    log2: Unary
    neg: Unary
    reciprocal: Unary
    rsqrt: Unary
    sigmoid: Unary
    sin: Unary
    sinh: Unary
    sqrt: Unary
    tan: Unary
    tanh: Unary
    signbit: Unary
    add: Binary
    sub: Binary
    mul: Binary
    fmod: Binary
    remainder: Binary
    pow: Binary
    atan2: Binary
    minimum: Binary
    maximum: Binary
    eq: Binary
    ne: Binary
    lt: Binary
    le: Binary
    gt: Binary
    ge: Binary

    abs: Unary = _pointwise("abs", _kept)
    frac: Unary = _pointwise("frac", _kept)
    relu: Unary = _pointwise("relu", _kept)
    sign: Unary = _pointwise("sign", _kept)
    silu: Unary = _pointwise("silu", _kept)
    ceil: Unary = _rounding("ceil")
    floor: Unary = _rounding("floor")
    round: Unary = _rounding("round")
    trunc: Unary = _rounding("trunc")
    isfinite: Unary = _pointwise("isfinite", _kept, "is_finite")
    isinf: Unary = _pointwise("isinf", _kept, "is_inf")
    isnan: Unary = _pointwise("isnan", _kept, "is_nan")
    isneginf: Unary = _pointwise("isneginf", _kept, "is_neg_inf")
    isposinf: Unary = _pointwise("isposinf", _kept, "is_pos_inf")
    bitwise_not: Unary = _pointwise("bitwise_not", _bitwise)
    logical_not: Unary = _pointwise("logical_not", _logical, "bitwise_not")

    truediv: Binary = _pointwise("truediv", to_floating, "div")
    mod: Binary = _pointwise("mod", widen_half, "fmod")
    nextafter: Binary = _pointwise("nextafter", _full_precision)
    gcd: Binary = _pointwise("gcd", _integral)
    logical_and: Binary = _pointwise("logical_and", _logical, "bitwise_and")
    logical_or: Binary = _pointwise("logical_or", _logical, "bitwise_or")
    bitwise_and: Binary = _pointwise("bitwise_and", _bitwise)
    bitwise_or: Binary = _pointwise("bitwise_or", _bitwise)
    bitwise_xor: Binary = _pointwise("bitwise_xor", _bitwise)
    bitwise_left_shift: Binary = _pointwise("bitwise_left_shift", _integral, "shift_left")
    logical_right_shift: Binary = _pointwise(
        "logical_right_shift", _integral, "logical_shift_right"
    )

    def _compute(self, primitive: str, rule: Rule, operands: Sequence[Operand]) -> Any:
        fusion = self._fusion
        values = [fusion.operand(operand) for operand in operands]
        return fusion.apply_in(rule(fusion.common_dtype(values)), primitive, values)

    def _promoted(self, *operands: Operand) -> list[Any]:
        fusion = self._fusion
        values = [fusion.operand(operand) for operand in operands]
        dtype = widen_half(fusion.common_dtype(values))
        return [fusion.convert(value, dtype) for value in values]

    @op()
    def div(self, a: Operand, b: Operand, /) -> Any:
        """Integers truncate."""
        true_division = self._fusion.predates(2023, 5, 18)
        return self._compute("div", to_floating if true_division else widen_half, [a, b])

    @op()
    def bitwise_right_shift(self, a: Operand, b: Operand, /) -> Any:
        """The arithmetic shift."""
        miswired = self._fusion.predates(2023, 5, 26)
        return self._compute("shift_left" if miswired else "shift_right", _integral, [a, b])

    @op()
    def isreal(self, arg: Operand, /) -> Any:
        if self._fusion.operand(arg)._dtype in COMPLEX:
            return self.eq(self.imag(arg), 0.0)
        truth = self._compute("bitwise_not", _logical, [arg])
        return self.bitwise_or(truth, True)

    @op()
    def real(self, arg: Operand, /) -> Any:
        """A copy, and no view."""
        x = self._fusion.operand(arg)
        if x._dtype not in COMPLEX:
            return self.set(x)
        return self._fusion.pointwise("real", [x], part_of(x._dtype))

    @op()
    def imag(self, arg: Operand, /) -> Any:
        x = self._fusion.operand(arg)
        if x._dtype not in COMPLEX:
            raise UserError(f"the operand must be complex, not {x._dtype}")
        return self._fusion.pointwise("imag", [x], part_of(x._dtype))

    @op()
    def complex(self, real: Operand, imag: Operand, /) -> Any:
        parts = self._promoted(real, imag)
        if parts[0]._dtype not in FLOATS:
            raise UserError(f"the parts must be real floats, not {parts[0]._dtype}")
        return self._fusion.pointwise("complex", parts, to_complex(parts[0]._dtype))

    @op()
    def where(self, condition: Operand, a: Operand, b: Operand, /) -> Any:
        """Half precision is kept."""
        fusion = self._fusion
        test, *branches = (fusion.operand(operand) for operand in (condition, a, b))
        if test._dtype is not DataType.Bool:
            raise UserError(f"the condition must be Bool, not {test._dtype}")
        dtype = fusion.common_dtype(branches)
        converted = [fusion.convert(branch, dtype) for branch in branches]
        return fusion.pointwise("where", [test, *converted], dtype)

    @op()
    def lerp(self, start: Operand, end: Operand, weight: Operand, /) -> Any:
        """Exact at both ends, by working from the nearer one."""
        first, last, share = self._promoted(start, end, weight)
        span = self.sub(last, first)
        from_start = self.add(first, self.mul(share, span))
        from_end = self.add(last, self.mul(self.sub(share, 1), span))
        return self.where(
            self.lt(self.real(share) if share._dtype in COMPLEX else share, 0.5),
            from_start,
            from_end,
        )

    @op()
    def addcmul(self, a: Operand, b: Operand, c: Operand, scalar: Scalar | Number, /) -> Any:
        """a + b * (c * scalar)."""
        values = self._promoted(a, b, c, self._fusion.scalar(scalar, "the last operand"))
        return self.add(values[0], self.mul(values[1], self.mul(values[2], values[3])))

    @op()
    def add_alpha(self, a: Operand, b: Operand, alpha: Scalar | Number, /) -> Any:
        values = self._promoted(a, b, self._fusion.scalar(alpha, "alpha"))
        return self.add(values[0], self.mul(values[1], values[2]))

    @op()
    def sub_alpha(self, a: Operand, b: Operand, alpha: Scalar | Number, /) -> Any:
        values = self._promoted(a, b, self._fusion.scalar(alpha, "alpha"))
        return self.sub(values[0], self.mul(values[1], values[2]))

    @op()
    def clamp(
        self,
        arg: Operand,
        low: Scalar | Number | None = None,
        high: Scalar | Number | None = None,
        /,
    ) -> Any:
        """Keeps the dtype and NaN. `high` wins where the bounds cross."""
        fusion = self._fusion
        x = result = fusion.operand(arg)
        for primitive, bound in (("maximum", low), ("minimum", high)):
            if bound is not None:
                operands = [result, fusion.scalar(bound, "each bound")]
                result = fusion.apply_in(widen_half(x._dtype), primitive, operands)
        return self.set(x) if result is x else fusion.convert(result, x._dtype)

    @op()
    def threshold(self, arg: Operand, limit: Scalar | Number, value: Scalar | Number, /) -> Any:
        """`value` where arg <= limit."""
        fusion = self._fusion
        x = fusion.operand(arg)
        bound = fusion.convert(fusion.scalar(limit, "the threshold"), x._dtype)
        fill = fusion.convert(fusion.scalar(value, "the value"), x._dtype)
        return self.where(self._compute("le", _kept, [x, bound]), fill, x)

    @op()
    def cast(self, arg: Operand, dtype: DataType) -> Any:
        return self._fusion.pointwise("cast", [self._fusion.operand(arg)], as_dtype(dtype))

    @op()
    def set(self, arg: Operand, /) -> Any:
        """A copy, which shares no storage with an input."""
        x = self._fusion.operand(arg)
        return self._fusion.copy(x) if isinstance(x, Tensor) else x

    @op()
    def segment_set(self, arg: Tensor, /) -> Tensor:
        """A copy that is stored, so that its readers run in a later kernel."""
        return self._fusion.copy(self._fusion.tensor(arg), "cut")

    @op()
    def stride_order(self, arg: Tensor, stride_order: Sequence[int]) -> Tensor:
        """A copy that, as an output, is dense with its strides ranked so; 0 is innermost."""
        fusion = self._fusion
        order = axis_order_of(stride_order, fusion.tensor(arg).ndim)
        result = fusion.copy(arg)
        fusion.axis_orders[result._node] = order
        fusion.reordered[result._node] = arg
        return result


def _add_table_ops() -> None:
    spelled_otherwise = {
        *("is_finite", "is_inf", "is_nan", "is_neg_inf", "is_pos_inf"),
        *("shift_left", "shift_right", "logical_shift_right"),
    }
    for name, row in OPS.items():
        if row.pointwise and not (name in spelled_otherwise or name in vars(PointwiseOps)):
            takes_integers = graph_name(DataType.Int) in row.dtypes
            setattr(
                PointwiseOps, name, _pointwise(name, widen_half if takes_integers else to_floating)
            )


_add_table_ops()
