"""A fusion as the importer builds it: with its declarations noted."""

from collections.abc import Sequence
from typing import Any

from fissure._dtypes import DataType
from fissure._graph import Fusion
from fissure._ops import Operators
from fissure._values import Scalar, Tensor, Val


class NotedFusion(Fusion):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.declared: list[Val] = []  # Every input.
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
