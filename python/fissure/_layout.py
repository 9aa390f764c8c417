"""nvFuser's ways to describe memory, and their translation into the compiler's layouts.

A stride order ranks each logical axis by its stride, with 0 innermost. An axis order lists the
logical axes as they lie in memory, outermost first, and contiguity flags follow that order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fissure._arguments import (
    as_axis,
    as_bool,
    as_int,
    as_ints,
    as_list,
    as_permutation,
    require_length,
)
from fissure.errors import NotSupported, UserError

Contiguity = bool | None
Transform = tuple[str, list[int]]


@dataclass(frozen=True)
class Layout:
    """As <fissure/layout.h> has it."""

    transforms: Sequence[Transform] = ()
    contiguity: Sequence[Contiguity] = ()


def axis_order_of(stride_order: Any, rank: int) -> list[int]:
    ranks = as_permutation(stride_order, rank, "stride_order")
    return sorted(range(rank), key=lambda axis: -ranks[axis])


def stride_order_of(axis_order: Sequence[int]) -> list[int]:
    return [len(axis_order) - 1 - axis_order.index(axis) for axis in range(len(axis_order))]


def reorder(order: list[int]) -> list[Transform]:
    return [] if order == sorted(order) else [("reorder", order)]


def _sizes_and_strides(sizes: Any, strides: Any) -> tuple[list[int], list[int]]:
    sizes, strides = as_ints(sizes, "sizes"), as_ints(strides, "strides")
    require_length(strides, len(sizes), "strides")
    if min(sizes + strides, default=0) < 0:
        raise UserError(f"sizes and strides can't be negative: {sizes} and {strides}")
    return sizes, strides


def compute_contiguity(sizes: Sequence[int], strides: Sequence[int]) -> list[Contiguity]:
    """The contiguity flags of a tensor whose axes are taken in the order given."""
    flags: list[Contiguity] = []
    dense_stride = 1
    for size, stride in reversed(list(zip(*_sizes_and_strides(sizes, strides), strict=True))):
        if size == 1 or stride == 0:
            flags.append(None)
        else:
            flags.append(stride == dense_stride)
            dense_stride = stride * size
    return flags[::-1]


def compute_tensor_descriptor(
    sizes: Sequence[int], strides: Sequence[int]
) -> tuple[list[Contiguity], list[int]]:
    """The `contiguity` and `stride_order` with which define_tensor describes such a tensor."""
    sizes, strides = _sizes_and_strides(sizes, strides)
    axes = range(len(sizes))
    moving = iter(sorted((axis for axis in axes if strides[axis]), key=lambda a: -strides[a]))
    order = [next(moving) if strides[axis] else axis for axis in axes]
    flags = compute_contiguity([sizes[axis] for axis in order], [strides[axis] for axis in order])
    return flags, stride_order_of(order)


def as_contiguity(value: Any, broadcast: Sequence[bool], strict: bool) -> list[Contiguity]:
    """One flag per axis in memory, from a list of them or from one for all."""
    if isinstance(value, bool):
        return [None if is_broadcast else value for is_broadcast in broadcast]
    flags = [
        None if flag is None else as_bool(flag, "each of contiguity")
        for flag in as_list(value, "contiguity")
    ]
    require_length(flags, len(broadcast), "contiguity")
    for position, flag in enumerate(flags):
        if strict and broadcast[position] and flag is not None:
            raise UserError(
                f"entry {position} of contiguity must be None, as its dimension has size 1. "
                "The entries are in memory order, outermost first"
            )
    return flags


def promised(flags: list[Contiguity], given: Any, strict: bool) -> list[Contiguity]:
    """The flags that the graph keeps. Without `strict`, a list stays as it was written."""
    is_free = all(flag is False for flag in flags) if strict else given is False
    return [] if is_free else flags


@dataclass(eq=False)
class IterDomain:
    """An axis of a tensor's logical, loop or allocation domain."""

    _size: int  # -1 where each call supplies it.
    _logical_axes: tuple[int, ...]  # Those that it was split or merged from.
    _broadcast: bool

    def is_broadcast(self) -> bool:
        return self._broadcast


class Domain:
    """A tensor's logical axes, and the loop axes that splits, merges and reorders make of them."""

    def __init__(self, shape: Sequence[int], broadcast: Sequence[bool]) -> None:
        self.logical = [IterDomain(n, (axis,), broadcast[axis]) for axis, n in enumerate(shape)]
        self.loop = list(self.logical)
        self._transforms: list[Transform] = []

    def split(self, axis: Any, factor: Any, inner: bool) -> None:
        axis, factor = as_axis(axis, len(self.loop), "axis"), as_int(factor, "factor")
        whole = self.loop[axis]
        if factor < 1:
            raise UserError(f"factor must be positive, not {factor}")
        rest = whole._size if whole._size < 0 else -(-whole._size // factor)
        if not inner:
            if rest <= 0 or whole._size % factor:
                raise NotSupported("an outer split needs a fixed size that the factor divides")
            rest, factor = factor, rest
        self.loop[axis : axis + 1] = [
            IterDomain(size, whole._logical_axes, whole._broadcast) for size in (rest, factor)
        ]
        self._transforms.append(("split", [axis, factor]))

    def merge(self, outer_axis: Any, inner_axis: Any) -> None:
        first = as_axis(outer_axis, len(self.loop), "axis_o")
        second = as_axis(first + 1 if inner_axis is None else inner_axis, len(self.loop), "axis_i")
        if first == second:
            raise UserError(f"axis {first} can't be merged with itself")
        outer, inner, place = self.loop[first], self.loop[second], min(first, second)
        order = [axis for axis in range(len(self.loop)) if axis not in (first, second)]
        order[place:place] = [first, second]
        self._permute(order)
        self._transforms += reorder(order)
        self.loop[place : place + 2] = [
            IterDomain(
                -1 if min(outer._size, inner._size) < 0 else outer._size * inner._size,
                outer._logical_axes + inner._logical_axes,
                outer._broadcast and inner._broadcast,
            )
        ]
        self._transforms.append(("merge", [place]))

    def reorder(self, old_to_new: Any) -> None:
        """Axes that a dict leaves out fill the remaining places in their order."""
        rank = len(self.loop)
        if not isinstance(old_to_new, dict):
            old_to_new = dict(enumerate(as_permutation(old_to_new, rank, "the new positions")))
        placed = {as_axis(new, rank): as_axis(old, rank) for old, new in old_to_new.items()}
        if len(set(placed.values())) != len(old_to_new):
            raise UserError(f"{old_to_new} names a position twice")
        others = (axis for axis in range(rank) if axis not in placed.values())
        order = [placed[new] if new in placed else next(others) for new in range(rank)]
        self._permute(order)
        self._transforms.append(("reorder", order))

    def _permute(self, order: list[int]) -> None:
        self.loop = [self.loop[axis] for axis in order]

    def transforms_to(self, axes: list[IterDomain]) -> list[Transform]:
        for domain, transforms in ((self.loop, self._transforms), (self.logical, [])):
            if len(axes) == len(domain) and all(axis in axes for axis in domain):
                return transforms + reorder([domain.index(axis) for axis in axes])
        raise UserError("the allocation domain must hold each loop axis, or each logical one, once")


def dense_axis_order(axes: list[IterDomain], transforms: list[Transform]) -> list[int] | None:
    """The axis order of a new tensor with this allocation domain, if strides can express it."""
    kinds = [kind for kind, order in transforms if kind != "reorder" or order != sorted(order)]
    if "split" in kinds and "reorder" in kinds[kinds.index("split") :]:
        return None
    return list(dict.fromkeys(axis for part in axes for axis in part._logical_axes))
