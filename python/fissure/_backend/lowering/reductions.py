"""Reductions and scans."""

import functools
from collections.abc import Sequence
from typing import TypeAlias

import torch

from fissure._backend.builder import Number, Tensor, Unfusible, Value
from fissure._backend.lowering.rules import Result, aten, lowers, prims
from fissure._backend.lowering.views import positions

_Dims: TypeAlias = int | Sequence[int] | None

_OVER_BOOLS = {"sum": "max", "prod": "min", "cumsum": "cummax", "cumprod": "cummin"}


def _axes(x: Tensor, dim: _Dims) -> list[int]:
    """No axis at all stands for every axis."""
    if x.rank == 0:
        return []
    dims = [dim] if isinstance(dim, int) else dim or range(x.rank)
    return sorted(axis % x.rank for axis in dims)


def _reduce(op: str, x: Value, axes: Sequence[int], keepdim: bool) -> Value:
    if not axes:
        return x
    y = x.along(_OVER_BOOLS.get(op, op) if x.dtype == torch.bool else op, axes)
    return y.unsqueeze(axes) if keepdim else y


def _reduction(
    op: str,
    out: Result,
    x: Tensor,
    dim: _Dims = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
    output_dtype: torch.dtype | None = None,
) -> Value:
    return _reduce(op, out.cast(x).widened(), _axes(x, dim), keepdim)


def _truth(op: str, out: Result, x: Tensor, dim: _Dims = None, keepdim: bool = False) -> Value:
    """For `any` and `all` alone, an empty list names no axis."""
    axes = [] if isinstance(dim, Sequence) and not dim else _axes(x, dim)
    return _reduce(op, x.to(torch.bool), axes, keepdim)


def _position(
    op: str, out: Result, x: Tensor, dim: int | None = None, keepdim: bool = False
) -> Value:
    keys = x.to(torch.int32) if x.dtype == torch.bool else x.widened()
    if dim is None or x.rank == 0:
        keys, dim = keys.reshape([x.meta.numel()]), 0
    return out.builder.add(op, [keys], [dim], gives=torch.int64).reshape(out.shape)


def _extreme_and_position(
    op: str, out: Result, x: Tensor, dim: int, keepdim: bool = False
) -> list[Value]:
    return [_reduction(op, out, x, dim, keepdim), _position(f"arg{op}", out, x, dim)]


def _scan(op: str, out: Result, x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Value:
    return _reduce(op, out.cast(x).widened(), _axes(x, dim), keepdim=False)


def _running_extreme(op: str, out: Result, x: Tensor, dim: int) -> list[Value]:
    """With the position of the last element that equals it, or is NaN."""
    if x.rank == 0:
        return [x, out.full(0)]
    keys = x.widened()
    extremes = keys.along(op, [dim])
    attains = keys.apply("eq", extremes).apply("bitwise_or", keys.apply("ne", keys))
    return [extremes, attains.where(positions(x, dim), 0).along("cummax", [dim])]


lowers(aten.cummax)(functools.partial(_running_extreme, "cummax"))
lowers(aten.cummin)(functools.partial(_running_extreme, "cummin"))
lowers(aten.sum, prims.sum)(functools.partial(_reduction, "sum"))
lowers(aten.prod, prims.prod)(functools.partial(_reduction, "prod"))
lowers(aten.mean)(functools.partial(_reduction, "mean"))
lowers(aten.amax, aten.max.default, prims.amax)(functools.partial(_reduction, "max"))
lowers(aten.amin, aten.min.default, prims.amin)(functools.partial(_reduction, "min"))
for _name in ("max", "min"):
    lowers(getattr(aten, f"arg{_name}"))(functools.partial(_position, f"arg{_name}"))
    lowers(getattr(aten, _name).dim)(functools.partial(_extreme_and_position, _name))
for _name in ("cumsum", "cumprod"):
    lowers(getattr(aten, _name))(functools.partial(_scan, _name))
lowers(aten.any)(functools.partial(_truth, "max"))
lowers(aten.all)(functools.partial(_truth, "min"))


@lowers(aten.var.correction)
def var(
    out: Result,
    x: Tensor,
    dim: _Dims = None,
    correction: Number | None = None,
    keepdim: bool = False,
) -> Value:
    correction = 1 if correction is None else correction
    if not isinstance(correction, int | float) or correction < 0 or correction % 1:
        raise Unfusible("its correction is not a whole number")
    axes = _axes(x, dim)
    rows = out.take(x) if axes else out.take(x).unsqueeze([0])
    y = rows.along("var", axes or [0], int(correction))
    return y.unsqueeze(axes) if keepdim else y


@lowers(aten.var_mean.correction)
def var_mean(
    out: Result,
    x: Tensor,
    dim: _Dims = None,
    correction: Number | None = None,
    keepdim: bool = False,
) -> list[Value]:
    return [var(out, x, dim, correction, keepdim), _reduction("mean", out, x, dim, keepdim)]
