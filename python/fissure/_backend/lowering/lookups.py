"""Reads and writes at indices that a tensor holds."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from fissure._backend.builder import Tensor, Unfusible, Value
from fissure._backend.lowering.rules import Operand, Result, aten, lowers


def _with_an_axis(x: Tensor) -> Value:
    return x if x.rank else x.unsqueeze([0])


def _is_empty(index: Tensor) -> bool:
    """Then torch takes it with any rank and dtype."""
    return statically_known_true(index.meta.numel() == 0)


@lowers(aten.embedding)
def embedding(out: Result, table: Tensor, index: Tensor, *for_the_gradient: Any) -> Value:
    return table.along("embedding", [], index)


@lowers(aten.index_select.default)
def index_select(out: Result, x: Tensor, dim: int, index: Tensor) -> Value:
    return _with_an_axis(x).along("index_select", [dim], _with_an_axis(index)).reshape(out.shape)


@lowers(aten.gather.default)
def gather(out: Result, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Value:
    if _is_empty(index):
        return out.full(0)
    return _with_an_axis(x).along("gather", [dim], _with_an_axis(index)).reshape(out.shape)


@lowers(aten.scatter.src, aten.scatter.value)
def scatter(out: Result, x: Tensor, dim: int, index: Tensor, source: Operand) -> Value:
    if _is_empty(index):
        return x
    values = _with_an_axis(source) if isinstance(source, Tensor) else out.cast(source)
    return _with_an_axis(x).along("scatter", [dim], _with_an_axis(index), values).reshape(out.shape)


@lowers(aten.scatter_add.default)
def scatter_add(out: Result, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Value:
    if _is_empty(index):
        return x
    total, terms = _with_an_axis(x).widened(), _with_an_axis(source).widened()
    return total.along("scatter_add", [dim], _with_an_axis(index), terms).reshape(out.shape)


@lowers(aten.index.Tensor, aten._unsafe_index)
def index(out: Result, x: Tensor, indices: Sequence[Tensor | None]) -> Value:
    """The indexed axes become one, in which a single lookup finds each element."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype in (torch.bool, torch.uint8) for index in given.values()):
        raise Unfusible("it indexes by a mask")
    flat, checks = out.builder.extent(0), []
    for axis, index in given.items():
        position = index.to(torch.int64)
        position = (position < 0).where(position + x.shape[axis], position)
        checks.append((position >= 0) & (position < x.shape[axis]))
        flat = flat * x.shape[axis] + position
    if len(given) > 1:
        flat = functools.reduce(Value.__and__, checks).where(flat, -1)

    # The indices' axes take the place of the indexed ones if those are adjacent, and else lead.
    at = min(given) if max(given) - min(given) < len(given) else 0
    others = [axis for axis in range(x.rank) if axis not in given]
    shape = [x.shape[axis] for axis in others]
    shape.insert(at, math.prod(x.shape[axis] for axis in given))
    table = x.along("permute", [*others[:at], *given, *others[at:]]).reshape(shape)
    count = math.prod(out.shape[at : at + len(out.shape) - len(others)])
    return table.along("index_select", [at], flat.reshape([count])).reshape(out.shape)
