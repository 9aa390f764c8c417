"""Sizes and strides of traced tensors, as plain numbers. Nothing here adds a guard."""

from collections.abc import Sequence

import torch

from fissure._backend.builder import Extent

_UNKNOWN_SIZE = 1024


def hints(extents: Sequence[Extent]) -> list[int] | None:
    """Their values in the call that was traced, or None if one depends on data."""
    values = [x if isinstance(x, int) else x.node.hint for x in extents]
    return None if None in values else values


def estimates(extents: Sequence[Extent]) -> list[int]:
    """Values that relate to each other as the true ones do."""

    def guess(x: Extent) -> int:
        if isinstance(x, int):
            return x
        return int(x.node.expr.subs(dict.fromkeys(x.node.expr.free_symbols, _UNKNOWN_SIZE)))

    return hints(extents) or [guess(x) for x in extents]


def byte_count(x: torch.Tensor) -> int:
    return estimates([x.numel()])[0] * x.dtype.itemsize


def axis_order(x: torch.Tensor) -> list[int]:
    """From the outermost in memory. Of two with one stride, that of size 1 is the inner."""
    numbers = estimates([*x.shape, *x.stride()])
    return sorted(range(x.ndim), key=lambda axis: (-numbers[x.ndim + axis], numbers[axis] <= 1))


def is_dense(x: torch.Tensor) -> bool:
    """Whether a new tensor with its order of axes would lie as it does."""
    offset, *numbers = estimates([x.storage_offset(), *x.shape, *x.stride()])
    sizes, strides = numbers[: x.ndim], numbers[x.ndim :]
    if 0 in sizes:
        return True
    expected = 1
    for axis in reversed(axis_order(x)):
        if sizes[axis] > 1 and strides[axis] != expected:
            return False
        expected *= sizes[axis]
    return offset == 0


def is_expanded(x: torch.Tensor) -> bool:
    numbers = estimates([*x.shape, *x.stride()])
    return any(numbers[axis] > 1 and numbers[x.ndim + axis] == 0 for axis in range(x.ndim))


def overlaps_itself(x: torch.Tensor) -> bool:
    """Whether it may, other than by an expanded axis."""
    numbers = estimates([*x.shape, *x.stride()])
    reach = 1
    for axis in reversed(axis_order(x)):
        size, stride = numbers[axis], numbers[x.ndim + axis]
        if size > 1 and 0 < stride < reach:
            return True
        reach += max(size - 1, 0) * stride
    return False
