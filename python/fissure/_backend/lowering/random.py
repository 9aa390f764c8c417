"""Random numbers, from the Philox generator in the kernel."""

import math
from typing import Any

import torch

from fissure._backend.builder import Number, Tensor, Unfusible, Value
from fissure._backend.layouts import axis_order
from fissure._backend.lowering.rules import Result, aten, lowers


def _uniform(out: Result, dtype: torch.dtype, options: dict[str, Any]) -> Value:
    """Drawn in the order of the result's memory, so that neighbours share a round of Philox."""
    if options.get("generator") is not None or options.get("pin_memory"):
        raise Unfusible("it has a generator of its own, or pins memory")
    order = axis_order(out.metas[0])
    drawn = out.builder.draw(
        [out.shape[axis] for axis in order], torch.promote_types(dtype, torch.float32)
    )
    return drawn.along("permute", [order.index(axis) for axis in range(len(order))])


def _resolution(dtype: torch.dtype) -> float:
    """The distance from 1 to the number below it."""
    return torch.finfo(dtype).eps / 2


@lowers(aten.rand.default, aten.rand_like.default)
def rand(out: Result, *shape: Any, **options: Any) -> Value:
    u = _uniform(out, out.dtype, options)
    if u.dtype == out.dtype:
        return u
    step = _resolution(out.dtype)  # Rounding to the nearest could give 1.
    return (u * (1 / step)).apply("floor") * step


@lowers(aten.randn.default, aten.randn_like.default)
def randn(out: Result, *shape: Any, **options: Any) -> Value:
    """Of the middle of the uniform number's interval, so that it is never infinite."""
    u = _uniform(out, out.dtype, options)
    return (u * 2 + (_resolution(u.dtype) - 1)).apply("erfinv") * math.sqrt(2)


@lowers(aten.bernoulli.default, aten.bernoulli.p)
def bernoulli(out: Result, x: Tensor, p: Number | None = None, **options: Any) -> Value:
    return _uniform(out, out.dtype, options) < (x if p is None else p)
