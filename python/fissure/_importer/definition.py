"""A fusion as the importer builds it: with its declarations noted, and random ops as inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from fissure._arguments import as_dtype
from fissure._dtypes import FLOATS, DataType, graph_name, torch_dtype_named
from fissure._graph import Fusion
from fissure._importer.stage import NORMAL_RANGE
from fissure._layout import Layout
from fissure._ops import Operators
from fissure._ops.base import op
from fissure._values import Extent, Scalar, Tensor, Val
from fissure.errors import UserError


@dataclass(frozen=True)
class Draw:
    """An input that stands for a random op, and that the script knows nothing of."""

    input: Tensor  # Of size -1 where the op's shape is known only in a call.
    result: Tensor  # Of the op's shape.
    low: float
    high: float


def dtype_of(value: Val) -> torch.dtype:
    return torch_dtype_named(graph_name(value._dtype))


class NotedFusion(Fusion):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.declared: list[Val] = []  # Every input.
        self.draws: dict[int, Draw] = {}  # By position among the inputs.
        self.applied: list[tuple[str, Sequence[Val], Sequence[int]]] = []
        self.stated_shapes: list[tuple[Tensor, list[int]]] = []  # Each `original_shape`.

    def tensor_input(self, *args: Any, **kwargs: Any) -> Tensor:
        self.declared.append(tensor := super().tensor_input(*args, **kwargs))
        return tensor

    def scalar_input(self, dtype: DataType) -> Scalar:
        self.declared.append(scalar := super().scalar_input(dtype))
        return scalar

    def apply(
        self,
        op: str,
        operands: Sequence[Val],
        attributes: Sequence[int] = (),
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        self.applied.append((op, operands, attributes))
        return super().apply(op, operands, attributes, *args, **kwargs)


class ImportOps(Operators):
    _fusion: NotedFusion

    def _original_shape(self, arg: Tensor, sizes: Any) -> list[int]:
        shape = super()._original_shape(arg, sizes)
        self._fusion.stated_shapes.append((arg, shape))
        return shape

    def _draw(self, shape: Sequence[Extent], dtype: DataType, low: float, high: float) -> Tensor:
        fusion = self._fusion
        if as_dtype(dtype) not in FLOATS:
            raise UserError(f"random numbers are floats, not {dtype}")
        extents = fusion.shape(shape, "shape")
        sizes = [-1 if extent._constant is None else int(extent._constant) for extent in extents]
        dense = Layout((), [None if size == 1 else True for size in sizes])
        position = len(fusion.inputs)
        drawn = fusion.tensor_input(dtype, sizes, dense, set(), False)
        result = self.expand(drawn, extents) if -1 in sizes else drawn
        fusion.draws[position] = Draw(drawn, result, min(low, high), max(low, high))
        return result

    def _scaled(self, drawn: Tensor, scale: Scalar, shift: Scalar) -> Tensor:
        result: Tensor = self.add(self.mul(drawn, scale), shift)
        return self._fusion.convert(result, drawn._dtype)

    @op()
    def uniform(
        self, minval: Any, maxval: Any, shape: Any, dtype: DataType = DataType.Float, **_rng: Any
    ) -> Tensor:
        low, high = self._fusion.scalar(minval, "minval"), self._fusion.scalar(maxval, "maxval")
        if low._constant is None or high._constant is None:
            return self._scaled(self._draw(shape, dtype, 0, 1), self.sub(high, low), low)
        return self._draw(shape, dtype, low._constant, high._constant)

    @op()
    def normal(
        self, mean: Any, std: Any, shape: Any, dtype: DataType = DataType.Float, **_rng: Any
    ) -> Tensor:
        centre, spread = self._fusion.scalar(mean, "mean"), self._fusion.scalar(std, "std")
        if centre._constant is None or spread._constant is None:
            return self._scaled(self._draw(shape, dtype, *NORMAL_RANGE), spread, centre)
        low, high = (centre._constant + spread._constant * end for end in NORMAL_RANGE)
        return self._draw(shape, dtype, low, high)

    @op()
    def rand_like(self, arg: Tensor, *_seed: Any, **_rng: Any) -> Tensor:
        return self._draw(self.shape(arg), arg._dtype, 0, 1)

    @op()
    def randn_like(self, arg: Tensor, *_seed: Any, **_rng: Any) -> Tensor:
        return self._draw(self.shape(arg), arg._dtype, *NORMAL_RANGE)
