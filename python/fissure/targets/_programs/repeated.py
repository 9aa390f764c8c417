"""Repeats one op in 64 bits, to learn which of its results depend on rounding."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from fissure.targets._programs import op_kinds


def is_inexact(x: object) -> bool:
    return isinstance(x, torch.Tensor) and (x.is_floating_point() or x.is_complex())


def wide(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype.is_complex else torch.float64


def widened(x: Any) -> Any:
    if isinstance(x, torch.dtype) and (x.is_floating_point or x.is_complex):
        return wide(x)
    if isinstance(x, torch.Tensor):
        return x.to(wide(x.dtype) if is_inexact(x) else x.dtype, copy=True)
    return x


def _fraction_bits(x: object) -> float:
    """About how many it has after the point. Infinite if those are too many to stay exact."""
    if isinstance(x, float):
        x = torch.tensor(x, dtype=torch.float64)
    if not isinstance(x, torch.Tensor) or not is_inexact(x):
        return 0
    parts = torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
    return next(
        (n for n in (0, 1, 2, 4, 10) if not (parts * 2**n).frac().nan_to_num().any()), math.inf
    )


def as_probability(x: torch.Tensor) -> torch.Tensor:
    return x.nan_to_num().clamp(0, 1)


def _is_power_of_two(x: torch.Tensor | complex) -> bool:
    x = torch.as_tensor(x, dtype=None if isinstance(x, torch.Tensor | complex) else torch.float64)
    return not x.is_complex() and bool((x.double().frexp().mantissa.abs() == 0.5).all())


def written(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """Batch norm's schema does not tell that it updates its statistics."""
    given = {**dict(zip((a.name for a in op._schema.arguments), args, strict=False)), **kwargs}
    return [
        given.get(a.name)
        for a in op._schema.arguments
        if (a.alias_info and a.alias_info.is_write)
        or (a.name.startswith("running_") and given.get("training") is True)
    ]


class Repeated:
    """An op that has run, with copies of its operands in 64 bits."""

    def __init__(self, op: Any, name: str, operands: Any, results: list[Any]) -> None:
        self._op, self._operands = op, operands
        self.name, self.results = name, results
        self.tensors = [x for x in tree_leaves(operands) if isinstance(x, torch.Tensor)]
        self.first = next(y for y in results if is_inexact(y))
        self.is_pointwise = torch.Tag.pointwise in op.tags or name in op_kinds.CASTS
        self._scales = name == "div" and self.is_pointwise and _is_power_of_two(operands[0][1])
        # A convolution may multiply an infinity by its padding, or by the zeros of a transform.
        is_open = name.startswith("convolution") and self._has_infinity()
        self.is_arithmetic = self._scales or (
            name in op_kinds.ARITHMETIC | op_kinds.REMAINDERS | op_kinds.CASTS and not is_open
        )

    def _has_infinity(self) -> bool:
        return any(is_inexact(x) and x.isinf().any() for x in self.tensors)

    def has_real_infinity(self) -> bool:
        return not any(x.is_complex() for x in [self.first, *self.tensors]) and self._has_infinity()

    def inner_dtype(self) -> torch.dtype:
        """What its steps may be rounded to."""
        dtype: torch.dtype = self.first.dtype
        if dtype.itemsize < 4 and self.name in op_kinds.SCATTERS | op_kinds.IN_STEPS:
            return dtype
        # Eager's sixth is an f32 in every dtype.
        has_sixth = self.name.startswith(("hardsigmoid", "hardswish"))
        return torch.float64 if dtype == wide(dtype) and not has_sixth else torch.float32

    def exact_results(self) -> tuple[list[Any], list[Any]]:
        """The results in 64 bits, and where any order of steps gives those. None if nowhere."""
        if not self.is_arithmetic:
            return [], []
        bits = (
            0
            if self.name in op_kinds.CASTS
            else sum(map(_fraction_bits, tree_leaves(self._operands)))
        )
        if bits == math.inf:
            return [], []
        exact = self.run(torch.clone)
        is_one_step = (
            self._scales
            or self.name in op_kinds.CASTS | op_kinds.REMAINDERS
            or (self.name in op_kinds.SIGNED_ARITHMETIC and not self._operands[1])
        )
        largest = exact if is_one_step else self.run(lambda x: x.abs().to(x.dtype))
        epsilon = max(torch.finfo(self.inner_dtype()).eps, torch.finfo(torch.float32).eps)
        limit = math.inf if is_one_step else 2 ** (1 - bits) / epsilon
        return exact, [
            _agree(y, z) & ~(top.abs().nan_to_num(0, 0) > limit) if is_inexact(y) else None
            for y, z, top in zip(self.results, exact, largest, strict=True)
        ]

    def run(self, change: Callable[[torch.Tensor], torch.Tensor], factor: float = 1) -> list[Any]:
        """`factor` is for the Python numbers that would be rounded."""

        def changed(x: Any) -> Any:
            if isinstance(x, float) and self.is_pointwise and _fraction_bits(x) == math.inf:
                return x * factor
            return change(x) if is_inexact(x) else widened(x)

        args, kwargs = tree_map(changed, self._operands)
        if self.name == "binary_cross_entropy":
            args = [*map(as_probability, args[:2]), *args[2:]]
        try:
            found = tree_leaves((self._op(*args, **kwargs), written(self._op, args, kwargs)))
        except RuntimeError:  # It has no kernel for doubles, or its operands left its domain.
            found = self.results
        return [
            widened(z if is_inexact(y) and is_inexact(z) and y.shape == z.shape else y)
            for y, z in zip(self.results, found, strict=True)
        ]

    def is_formula_of_an_infinity(self) -> bool:
        """Equal formulas differ there: a * (x - m) has a sign where a * x - a * m is NaN."""
        is_function = self.is_pointwise and len(self.tensors) == 1
        if self.is_arithmetic or is_function or self.name in op_kinds.ELEMENTARY:
            return False
        if self.name in op_kinds.SQUARING and self.tensors[0].square().isinf().any():
            return True  # Even 64 bits overflow, where another formula may not.
        return self._has_infinity()

    def may_overflow(self) -> torch.Tensor:
        """Of a product: where its large factors do, if they meet before the small ones."""
        largest = self.run(lambda x: x.abs().clamp(min=1).to(x.dtype))[0]
        overflows: torch.Tensor = largest.abs() > torch.finfo(self.inner_dtype()).max
        return overflows

    def error_of_underflow(self) -> torch.Tensor:
        """Of a product: its small factors may round to a subnormal before the large ones come."""
        limits = torch.finfo(self.inner_dtype())
        smallest = self.run(lambda x: x.abs().clamp(max=1).to(x.dtype))[0].abs()
        largest = self.run(lambda x: x.abs().clamp(min=1).to(x.dtype))[0].abs()
        underflows = (smallest > 0) & (smallest < limits.tiny) & largest.isfinite()
        return torch.where(underflows, largest * (limits.tiny * limits.eps), 0)

    def may_lose_an_infinity(self) -> torch.Tensor:
        """Of a sum: where it is infinite, and its finite terms may overflow the other way first."""
        limit = torch.finfo(self.inner_dtype()).max
        if self.name == "mean":
            limit /= max(self.tensors[0].numel() // max(self.first.numel(), 1), 1)
        rising = self.run(lambda x: x.nan_to_num(0, 0, 0).clamp(min=0))[0]
        falling = self.run(lambda x: x.nan_to_num(0, 0, 0).clamp(max=0))[0]
        return torch.where(
            self.first.isposinf(), falling < -limit, self.first.isneginf() & (rising > limit)
        )

    def without_nans(self) -> list[Any]:
        """A NaN here is the formula's own. Any other was handed on, as every formula must."""
        return self.run(lambda x: x.where(~x.isnan(), 1))


def _agree(y: torch.Tensor, exact: torch.Tensor) -> torch.Tensor:
    """Where a result holds its exact value, and would in f32 too."""
    narrow = torch.complex64 if exact.is_complex() else torch.float32
    return ((y.to(exact.dtype) == exact) & (exact.to(narrow) == exact)) | exact.isnan()
