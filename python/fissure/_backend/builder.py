"""A fusion under construction, with values that broadcast and take numbers as PyTorch's do."""

import enum
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

import sympy
import torch

from fissure import _C

Number: TypeAlias = bool | int | float | torch.SymInt | torch.SymFloat | torch.SymBool
Extent: TypeAlias = int | torch.SymInt

DTYPE_NAMES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int16: "i16",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.bool: "bool",
}
# The compiler's limits.
_MAX_RANK = 12
_MAX_OPS = 20_000

_COMPUTE_DTYPES = {torch.float16: torch.float32, torch.bfloat16: torch.float32}
_SMALL_INTEGERS = {torch.int16, torch.int8, torch.uint8}
_OPS = {op.name: op for op in _C.ops()}
_LOOKUPS = {"embedding", "gather", "index_select", "scatter", "scatter_add"}
_SYMBOLIC_DTYPES = {
    torch.SymInt: torch.int64,
    torch.SymFloat: torch.float64,
    torch.SymBool: torch.bool,
}


class Randomness(enum.Enum):
    """Arguments that the graph supplies. Were the offset a constant, no two layers could share a
    kernel."""

    SEED = enum.auto()  # An i64 tensor of rank 0, drawn once in each run of the graph.
    OFFSET = enum.auto()  # A number that no other draw in the graph has.


class Unfusible(Exception):
    """An op that a fusion can't express. The message says why, and the op stays an ATen call."""


def dtype_name(dtype: torch.dtype) -> str:
    if dtype not in DTYPE_NAMES:
        raise Unfusible(f"{dtype} is not fused")
    return DTYPE_NAMES[dtype]


def compute_dtype(dtype: torch.dtype) -> torch.dtype:
    """The dtype in which arithmetic on `dtype` is done."""
    return _COMPUTE_DTYPES.get(dtype, dtype)


class Value:
    """A node of the fusion. Its rank is None if it is a scalar, which the host computes."""

    def __init__(self, builder: "Builder", id: int, dtype: torch.dtype) -> None:
        self.builder = builder
        self.id = id
        self.dtype = dtype

    @cached_property
    def rank(self) -> int | None:
        fusion = self.builder.fusion
        return None if fusion.is_scalar(self.id) else len(fusion.shape(self.id))

    def apply(self, op: str, *others: "Value | Number") -> "Value":
        """A pointwise op, whose other operands take this one's dtype."""
        return self.builder.pointwise(op, self.dtype, self, *others)

    def along(self, op: str, axes: Sequence[int], *others: "Value | Extent") -> "Value":
        """An op whose attributes are axes, and whose numbers are extents."""
        return self.builder.add(op, [self, *map(self.builder.extent, others)], axes)

    def to(self, dtype: torch.dtype) -> "Value":
        if dtype == self.dtype:
            return self
        # As in eager, a float goes to a small integer by wrapping, where Fissure would saturate.
        wraps = self.dtype.is_floating_point and dtype in _SMALL_INTEGERS
        return self.builder.add("cast", [self.to(torch.int64) if wraps else self], cast=dtype)

    def widened(self) -> "Value":
        return self.to(compute_dtype(self.dtype))

    def where(self, a: "Value", b: "Value | Number") -> "Value":
        """`a` where this is true, and `b` elsewhere."""
        operands = [self.to(torch.bool), a, self.builder.value(b, a.dtype)]
        return self.builder.add("where", _aligned(operands))

    def unsqueeze(self, axes: Sequence[int]) -> "Value":
        _check_rank((self.rank or 0) + len(axes))
        return self.along("broadcast", axes) if axes else self

    def squeeze(self, axes: Sequence[int]) -> "Value":
        return self.along("squeeze", axes) if axes else self

    def reshape(self, shape: Sequence[Extent]) -> "Value":
        _check_rank(len(shape))
        return self.along("reshape", [], *shape)

    def slice(self, axis: int, start: Extent, stop: Extent, step: int = 1) -> "Value":
        return self.along("slice", [axis, step], start, stop)

    def expand(self, shape: Sequence[Extent]) -> "Value":
        if self.rank is None:
            return self.along("full", [], *shape)
        return self.unsqueeze(range(len(shape) - self.rank)).along("expand", [], *shape)

    def __add__(self, other: "Value | Number") -> "Value":
        return self.apply("add", other)

    def __sub__(self, other: "Value | Number") -> "Value":
        return self.apply("sub", other)

    def __mul__(self, other: "Value | Number") -> "Value":
        return self.apply("mul", other)

    def __truediv__(self, other: "Value | Number") -> "Value":
        return self.apply("div", other)

    def __and__(self, other: "Value") -> "Value":
        return self.apply("bitwise_and", other)

    def __lt__(self, other: "Value | Number") -> "Value":
        return self.apply("lt", other)

    def __ge__(self, other: "Value | Number") -> "Value":
        return self.apply("ge", other)


class Tensor(Value):
    """A value that torch has traced, and so has given a shape and strides."""

    rank: int

    def __init__(self, value: Value, meta: torch.Tensor) -> None:
        super().__init__(value.builder, value.id, meta.dtype)
        self.meta = meta
        self.rank = meta.ndim

    @property
    def shape(self) -> Sequence[Extent]:
        return self.meta.shape


class Input(Tensor):
    """It joins the fusion on first use, so an op that wants only its shape does not read it."""

    def __init__(self, builder: "Builder", source: Any, meta: torch.Tensor) -> None:
        self.builder = builder
        self.dtype = meta.dtype
        self.meta = meta
        self.rank = meta.ndim
        self._source = source

    @cached_property
    def id(self) -> int:  # type: ignore[override]
        return self.builder.declare(self._source, self.meta)


def _aligned(operands: Sequence[Value]) -> list[Value]:
    rank = max(x.rank or 0 for x in operands)
    return [x if x.rank is None else x.unsqueeze(range(rank - x.rank)) for x in operands]


class Builder:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.fusion = _C.Fusion()
        self.op_count = 0
        self.has_lookups = False
        #: What a call passes: the source of each tensor, the expression of a number, or Randomness.
        self.arguments: list[Any] = []
        self.device_inputs: list[int] = []
        self._axes: dict[sympy.Expr, tuple[Value, int]] = {}
        self._numbers: dict[sympy.Basic, Value] = {}

    def declare(self, source: Any, meta: torch.Tensor) -> int:
        check_tensor(meta)
        self.arguments.append(source)
        if meta.device != self.device:
            if meta.device.type != "cpu" or meta.ndim > 0:
                raise Unfusible("it moves data between devices")
            return self.fusion.host_input(dtype_name(meta.dtype))
        shape = [size if isinstance(size, int) else -1 for size in meta.shape]
        value = Value(self, self.fusion.input(dtype_name(meta.dtype), shape), meta.dtype)
        self.device_inputs.append(value.id)
        for axis, size in enumerate(meta.shape):
            if isinstance(size, torch.SymInt):
                self._axes.setdefault(size.node.expr, (value, axis))
        return value.id

    def add(
        self,
        op: str,
        operands: Sequence[Value],
        attributes: Sequence[int] = (),
        *,
        cast: torch.dtype | None = None,
        gives: torch.dtype | None = None,
    ) -> Value:
        dtype = operands[op == "where"].dtype
        if dtype_name(dtype) not in _OPS[op].dtypes:
            raise Unfusible(f"Fissure has no {op} for {dtype}")
        if self.op_count == _MAX_OPS:
            raise Unfusible("it is too large")
        ids = [x.id for x in operands]
        id = self.fusion.apply(op, ids, attributes, dtype_name(cast) if cast else None)
        self.op_count += 1
        self.has_lookups |= op in _LOOKUPS
        return Value(self, id, cast or gives or (torch.bool if _OPS[op].gives_bool else dtype))

    def pointwise(self, op: str, dtype: torch.dtype, *operands: Value | Number) -> Value:
        return self.add(op, _aligned([self.value(x, dtype) for x in operands]))

    def value(self, x: Value | Number, dtype: torch.dtype) -> Value:
        if isinstance(x, Value):
            return x.to(dtype)
        if isinstance(x, torch.SymInt | torch.SymFloat | torch.SymBool):
            return self._symbolic(x.node.expr, _SYMBOLIC_DTYPES[type(x)]).to(dtype)
        if isinstance(x, complex) or (isinstance(x, int) and not -(2**63) <= x < 2**63):
            raise Unfusible(f"no dtype of a fusion holds {x}")
        # A constant must fit its dtype, whereas torch wraps or truncates it as a cast does.
        held = torch.float64 if isinstance(x, float) else torch.int64
        if dtype.is_floating_point or (isinstance(x, int) and 0 <= x <= 1):
            held = dtype
        return Value(self, self.fusion.constant(x, dtype_name(held)), held).to(dtype)

    def extent(self, x: Value | Extent) -> Value:
        return x if isinstance(x, Value) else self.value(x, torch.int64)

    def iota(self, length: Extent) -> Value:
        return self.add("iota", [self.extent(length)])

    def draw(self, shape: Sequence[Extent], dtype: torch.dtype) -> Value:
        """Uniform random numbers from 0 up to 1."""
        operands = [self.value(1, dtype), self._seed]
        self.arguments.append(Randomness.OFFSET)
        operands.append(Value(self, self.fusion.scalar_input("i64"), torch.int64))
        return self.add("uniform", [*operands, *map(self.extent, shape)])

    @cached_property
    def _seed(self) -> Value:
        self.arguments.append(Randomness.SEED)
        self.device_inputs.append(self.fusion.input("i64", []))
        return Value(self, self.device_inputs[-1], torch.int64)

    def finish(self, outputs: Sequence[tuple[int, list[int]]]) -> _C.Fusion:
        """The fusion, without the ops that nothing needs. Its inputs take any strides."""
        return self.fusion.finish(dict.fromkeys(self.device_inputs, ((), ())), outputs, None)[0]

    def _symbolic(self, expr: sympy.Basic, dtype: torch.dtype) -> Value:
        """Polynomials are computed in the fusion, so that its planner sees how sizes relate."""
        if expr in self._numbers:
            return self._numbers[expr]
        if expr.is_Integer:
            value = self.value(int(expr), dtype)
        elif dtype == torch.int64 and expr in self._axes:
            tensor, axis = self._axes[expr]
            value = self.add("size", [tensor], [axis], gives=dtype)
        elif dtype == torch.int64 and _is_polynomial(expr):
            terms = [expr.base] * int(expr.exp) if expr.is_Pow else expr.args
            value, *rest = (self._symbolic(term, dtype) for term in terms)
            for term in rest:
                value = value + term if expr.is_Add else value * term
        else:
            self.arguments.append(expr)
            value = Value(self, self.fusion.scalar_input(dtype_name(dtype)), dtype)
        self._numbers[expr] = value
        return value


def _is_polynomial(expr: sympy.Basic) -> bool:
    if expr.is_Pow:
        return bool(expr.base.is_integer and expr.exp.is_Integer and expr.exp > 0)
    return bool((expr.is_Add or expr.is_Mul) and all(term.is_integer for term in expr.args))


def check_tensor(meta: torch.Tensor) -> None:
    dtype_name(meta.dtype)
    if meta.layout != torch.strided or meta.is_nested or meta.is_neg():
        raise Unfusible("a tensor is sparse, nested or lazily negated")
    _check_rank(meta.ndim)


def _check_rank(rank: int) -> None:
    if rank > _MAX_RANK:
        raise Unfusible(f"a tensor has more than {_MAX_RANK} axes")
