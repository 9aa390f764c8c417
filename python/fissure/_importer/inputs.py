"""Inputs for a definition that the script never runs, made from what it declares."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from fissure._dtypes import category, graph_name, torch_dtype_named
from fissure._graph import OPS
from fissure._importer.definition import NotedFusion
from fissure._values import EXPANDED, Origin, Scalar, Tensor, Val

_FREE_SIZE = 8  # For a size of -1 that no op says anything of.
_FAR = 2**31  # A slice that stops here means "to the end".
_LOOKUPS = ("index_select", "gather", "take_along_axis", "scatter", "embedding")  # As prefixes.

_Axis = tuple[int, int]  # Of an input, by its position.


class _Sizes:
    """What the ops imply of the symbolic axes. The first size that an axis is given holds."""

    def __init__(self, fusion: NotedFusion) -> None:
        self._same_as: dict[_Axis, _Axis] = {}
        self._sizes: dict[Origin, int] = {}
        # The axes that meet in an op, each as its size and origin.
        meetings = [
            axes
            for op, operands, _ in fusion.applied
            if OPS[op].pointwise
            for axes in zip(*map(_axes, filter(Val.is_tensor, operands)), strict=True)
        ]
        for op, (a, *rest), _ in fusion.applied:
            if op in ("matmul", "linear"):
                contracted = _axes(rest[0])[-1:] if op == "linear" else _axes(rest[0])[-2:]
                meetings.append((_axes(a)[-1], contracted[0]))
        for axes in meetings:
            roots = {self._root(origin) for _, origin in axes if isinstance(origin, tuple)}
            if len(roots) > 1:
                self._same_as.update(dict.fromkeys(roots - {min(roots)}, min(roots)))
        for axes in meetings:
            size = max((size for size, _ in axes if size != 1), default=-1)
            for _, origin in axes:
                self._give(origin, size)
        stated = [(x, _constants(rest)) for op, (x, *rest), _ in fusion.applied if op == "expand"]
        for x, shape in [*fusion.stated_shapes, *stated]:
            for (_, origin), size in zip(_axes(x), shape, strict=True):
                self._give(origin, size)
        for op, (x, *extents), _ in fusion.applied:
            if op == "reshape" and isinstance(x, Tensor):
                self._share_out(x, _constants(extents))
        stops = [
            (stop, _axes(x)[axis][1])
            for op, (x, *bounds), attributes in fusion.applied
            if op == "slice"
            for axis, stop in zip(attributes[::2], _constants(bounds[1::2]), strict=True)
        ]
        for stop, origin in sorted(stops, key=lambda pair: -pair[0]):
            self._give(origin, stop if stop < _FAR else -1)

    def _root(self, origin: _Axis) -> _Axis:
        while origin in self._same_as:
            origin = self._same_as[origin]
        return origin

    def _give(self, origin: Origin, size: int) -> None:
        if isinstance(origin, tuple) and size >= 0:
            self._sizes.setdefault(self._root(origin), size)

    def of(self, x: Tensor) -> list[int]:
        """-1 where nothing is known."""
        return [
            self._sizes.get(self._root(origin), size) if isinstance(origin, tuple) else size
            for size, origin in _axes(x)
        ]

    def _share_out(self, x: Tensor, new_shape: list[int]) -> None:
        """The sizes of a reshape's result are dealt to the unknown axes of its operand."""
        sizes = self.of(x)
        unknown = [origin for origin, size in zip(x._origins, sizes, strict=True) if size < 0]
        settled, shares = math.prod(size for size in sizes if size > 0), []
        for size in (size for size in new_shape if size > 0):
            common = math.gcd(size, settled)
            settled //= common
            shares += [size // common] * (size > common)
        for position, origin in enumerate(unknown):
            last = position == len(unknown) - 1
            self._give(origin, math.prod(shares[position : None if last else position + 1]))


def _axes(x: Val) -> list[tuple[int, Origin]]:
    return list(zip(x._shape, x._origins, strict=True)) if isinstance(x, Tensor) else []


def _constants(extents: Sequence[Val]) -> list[int]:
    values = [extent._constant if isinstance(extent, Scalar) else None for extent in extents]
    return [-1 if value is None else int(value) for value in values]


def guesses(fusion: NotedFusion) -> Iterator[list[Any]]:
    """Lists of inputs, the likeliest first. Only the compiler can tell whether one is valid."""
    known = _Sizes(fusion)
    declared = [x for position, x in enumerate(fusion.declared) if position != fusion.seed_position]
    has_lookups = any(op.startswith(_LOOKUPS) for op, _, _ in fusion.applied)
    for expanded_size in (_FREE_SIZE, 1):
        inputs: list[Any] = []
        for x in declared:
            if not isinstance(x, Tensor):
                inputs.append((True, _FREE_SIZE, 1.5, 1.5 + 0.5j)[category(x._dtype)])
                continue
            sizes = [
                size if size >= 0 else expanded_size if origin == EXPANDED else _FREE_SIZE
                for size, origin in zip(known.of(x), x._origins, strict=True)
            ]
            inputs.append(_tensor(fusion, x, sizes, has_lookups))
        yield inputs


def _tensor(fusion: NotedFusion, x: Tensor, sizes: list[int], may_index: bool) -> torch.Tensor:
    transforms = fusion.layouts[x._node].transforms
    order = transforms[0][1] if transforms and transforms[0][0] == "reorder" else range(x.ndim)
    strides, elements = [0] * x.ndim, 1
    for axis in reversed(order):
        if x._origins[axis] != EXPANDED:
            strides[axis], elements = elements, elements * max(sizes[axis], 1)
    dtype, device = torch_dtype_named(graph_name(x._dtype)), "cpu" if x._on_host else "cuda"
    if dtype.is_floating_point or dtype.is_complex:
        memory = torch.randn(elements, dtype=dtype, device=device)
    else:
        low, high = (0, 2) if may_index or dtype == torch.bool else (1, 10)
        memory = torch.randint(low, high, (elements,), dtype=dtype, device=device)
    return memory.as_strided(sizes, strides)
