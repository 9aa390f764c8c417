"""Ops that read no tensor. The traced result has the shape and dtype that their options ask for."""

from typing import Any

import torch

from fissure._backend.builder import Extent, Number, Unfusible, Value
from fissure._backend.lowering.rules import Operand, Result, aten, lowers, prims


def _filled(out: Result, value: Operand, options: dict[str, Any]) -> Value:
    if options.get("pin_memory"):
        raise Unfusible("it pins memory")
    return out.full(value)


@lowers(aten.zeros, aten.zeros_like, aten.new_zeros, aten.zero, aten._efficientzerotensor)
@lowers(aten.empty.memory_format, aten.empty_like, aten.new_empty)
def zeros(out: Result, *arguments: Any, **options: Any) -> Value:
    return _filled(out, 0, options)


@lowers(aten.ones, aten.ones_like, aten.new_ones)
def ones(out: Result, *arguments: Any, **options: Any) -> Value:
    return _filled(out, 1, options)


@lowers(aten.full, aten.full_like, aten.new_full, aten.fill, prims.fill)
@lowers(aten.scalar_tensor, prims.scalar_tensor)
def full(out: Result, *arguments: Any, **options: Any) -> Value:
    return _filled(out, arguments[-1], options)


@lowers(aten.arange)
def arange(out: Result, *bounds: Number, **options: Any) -> Value:
    if options.get("pin_memory"):
        raise Unfusible("it pins memory")
    start = bounds[0] if len(bounds) > 1 else 0
    step = bounds[2] if len(bounds) > 2 else 1
    whole = all(isinstance(x, int | torch.SymInt) for x in (start, step))
    exact = torch.float64 if out.dtype.is_floating_point and not whole else torch.int64
    return out.builder.iota(out.shape[0]).to(exact) * step + start


@lowers(prims.iota)
def iota(out: Result, length: Extent, *, start: int, step: int, **options: Any) -> Value:
    return out.builder.iota(out.shape[0]) * step + start


@lowers(aten.eye)
def eye(out: Result, *sizes: Extent, **options: Any) -> Value:
    if options.get("pin_memory"):
        raise Unfusible("it pins memory")
    rows, columns = map(out.builder.iota, out.shape)
    return rows.unsqueeze([1]).apply("eq", columns)
