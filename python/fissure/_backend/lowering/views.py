"""Views, and the ops that only move elements about."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from fissure._backend.builder import Extent, Number, Tensor, Unfusible, Value
from fissure._backend.lowering.rules import RULES, Result, aten, lowers, prims

_END = 2**63 - 1


def positions(x: Tensor, axis: int) -> Value:
    """Each element's index along one axis, in a shape that broadcasts with `x`."""
    others = [other for other in range(x.rank) if other != axis % x.rank]
    return x.builder.iota(x.shape[axis]).unsqueeze(others)


def _from_start(x: Tensor, axis: int, index: Extent) -> Value:
    position = x.builder.extent(index)
    if isinstance(index, int):
        return position if index >= 0 else x.builder.extent(x.shape[axis] + index)
    return (position < 0).where(position + x.shape[axis], position)


def _step(step: Extent) -> int:
    if not isinstance(step, int):
        raise Unfusible("its step is symbolic")
    return step


@lowers(aten.alias, aten.detach, aten.lift_fresh, prims.view_of)
def alias(out: Result, x: Tensor) -> Value:
    return x


@lowers(aten.view.default, aten._unsafe_view, aten._reshape_alias, prims.reshape)
@lowers(prims.collapse_view, prims.split_dim, prims.squeeze)
def reshape(out: Result, x: Tensor, *arguments: Any) -> Value:
    return x.reshape(out.shape)


@lowers(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims)
def squeeze(out: Result, x: Tensor, dim: int | Sequence[int] = ()) -> Value:
    return x if len(out.shape) == x.rank else x.reshape(out.shape)


@lowers(aten.unsqueeze)
def unsqueeze(out: Result, x: Tensor, dim: int) -> Value:
    return x.unsqueeze([dim])


@lowers(aten.expand)
def expand(out: Result, x: Tensor, size: Sequence[Extent], implicit: bool = False) -> Value:
    return x.expand(out.shape)


@lowers(prims.broadcast_in_dim)
def broadcast_in_dim(out: Result, x: Tensor, shape: Sequence[Extent], kept: Sequence[int]) -> Value:
    return x.unsqueeze([axis for axis in range(len(shape)) if axis not in kept]).expand(out.shape)


@lowers(aten.permute, prims.transpose)
def permute(out: Result, x: Tensor, dims: Sequence[int]) -> Value:
    return x.along("permute", dims) if x.rank > 1 else x


@lowers(aten.transpose.int, aten.t)
def transpose(out: Result, x: Tensor, a: int = 0, b: int = -1) -> Value:
    order = list(range(max(x.rank, 1)))
    order[a], order[b] = order[b], order[a]
    return permute(out, x, order)


@lowers(aten.slice.Tensor)
def slice_of(
    out: Result,
    x: Tensor,
    dim: int = 0,
    start: Extent | None = None,
    end: Extent | None = None,
    step: Extent = 1,
) -> Value:
    return x.slice(dim, 0 if start is None else start, _END if end is None else end, _step(step))


@lowers(aten.select.int)
def select(out: Result, x: Tensor, dim: int, index: Extent) -> Value:
    start = _from_start(x, dim, index)
    stop = index + 1 if isinstance(index, int) and index >= 0 else start + 1
    return x.along("slice", [dim, 1], start, stop).reshape(out.shape)


@lowers(aten.split.Tensor, aten.split_with_sizes, aten.unsafe_split, aten.unsafe_split_with_sizes)
def split(out: Result, x: Tensor, sizes: Any, dim: int = 0) -> list[Value]:
    bounds = itertools.accumulate((part.shape[dim] for part in out.metas), initial=0)
    return [x.slice(dim, start, stop) for start, stop in itertools.pairwise(bounds)]


@lowers(aten.unbind.int)
def unbind(out: Result, x: Tensor, dim: int = 0) -> list[Value]:
    return [select(out, x, dim, index) for index in range(len(out.metas))]


@lowers(aten.flip, prims.rev)
def flip(out: Result, x: Tensor, dims: Sequence[int]) -> Value:
    return x.along("flip", dims) if dims and x.rank else x


@lowers(aten.cat.default, prims.cat)
def cat(out: Result, tensors: Sequence[Tensor], dim: int = 0) -> Value:
    # An empty vector may stand beside tensors of any rank.
    parts = [out.cast(x) for x in tensors if not statically_known_true(x.meta.numel() == 0)]
    return out.builder.add("cat", parts, [dim]) if parts else out.full(0)


@lowers(aten.constant_pad_nd)
def pad(out: Result, x: Tensor, widths: Sequence[Extent], value: Number = 0) -> Value:
    pairs = {x.rank - 1 - i: widths[2 * i : 2 * i + 2] for i in reversed(range(len(widths) // 2))}
    if not pairs:
        return x
    return x.along("pad", list(pairs), out.cast(value), *itertools.chain(*pairs.values()))


@lowers(aten.slice_scatter)
def slice_scatter(
    out: Result,
    x: Tensor,
    source: Tensor,
    dim: int = 0,
    start: Extent | None = None,
    end: Extent | None = None,
    step: Extent = 1,
) -> Value:
    dim, step, start = dim % x.rank, _step(step), 0 if start is None else start
    before, rest = x.slice(dim, 0, start), x.slice(dim, start, _END)
    length = source.shape[dim]
    if step == 1:
        return out.builder.add("cat", [before, source, rest.slice(dim, length, _END)], [dim])
    # Each element of the source is repeated up to the next one's place.
    shape = list(source.shape)
    repeated = source.unsqueeze([dim + 1]).expand([*shape[: dim + 1], step, *shape[dim + 1 :]])
    repeated = repeated.reshape([*shape[:dim], length * step, *shape[dim + 1 :]])
    spread = out.builder.add("cat", [before, repeated, rest], [dim]).slice(dim, 0, x.shape[dim])
    offset = positions(x, dim) - out.builder.add("size", [before], [dim], gives=torch.int64)
    hit = (offset >= 0) & (offset < length * step) & offset.apply("fmod", step).apply("eq", 0)
    return hit.where(spread, x)


@lowers(aten.select_scatter)
def select_scatter(out: Result, x: Tensor, source: Tensor, dim: int, index: Extent) -> Value:
    hit = positions(x, dim).apply("eq", _from_start(x, dim, index))
    return hit.where(out.cast(source).unsqueeze([dim]), x)


@lowers(aten.repeat)
def repeat(out: Result, x: Tensor, repeats: Sequence[Extent]) -> Value:
    shape = [*[1] * (len(repeats) - x.rank), *x.shape]
    y = x.reshape(shape)
    for axis, count in enumerate(repeats):
        if not statically_known_true(count == 1):
            y = y.unsqueeze([axis]).expand([*shape[:axis], count, *shape[axis:]])
            shape[axis] = out.shape[axis]
            y = y.reshape(shape)
    return y


@lowers(aten.narrow_copy.default)
def narrow_copy(out: Result, x: Tensor, dim: int, start: Extent, length: Extent) -> Value:
    first = _from_start(x, dim, start)
    return x.along("slice", [dim % x.rank, 1], first, first + length)


def _lower_copies_as_their_views() -> None:
    """Within a fusion they are the same, and each result that leaves one is a new tensor."""
    for op, rule in list(RULES.items()):
        copies = getattr(aten, f"{op.overloadpacket.__name__}_copy", None)
        if op.namespace == "aten" and op.is_view and hasattr(copies, op._overloadname):
            RULES.setdefault(getattr(copies, op._overloadname), rule)


_lower_copies_as_their_views()
