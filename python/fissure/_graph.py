"""A fusion while it is being defined, and its translation into the compiler's graph.

Each op goes at once into a draft of the compiler's graph, which checks it and infers its shape.
The finished graph is made anew from the draft: by then the layouts are final, and what no output
needs, such as the unused sizes of a `shape()`, can be left out.
"""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from fissure import _C
from fissure._arguments import as_int, as_list, wrong_type
from fissure._draft import Draft
from fissure._dtypes import COMPLEX, NARROW, DataType, graph_name, part_of, promote
from fissure._layout import Layout
from fissure._options import Options
from fissure._script import Script
from fissure._values import EXPANDED, Number, Origin, Scalar, Tensor, Val
from fissure.errors import NotSupported, UserError
from fissure.pytorch_utils import python_scalar_to_nvfuser_dtype

_V = TypeVar("_V", bound=Val)

OPS = {op.name: op for op in _C.ops()}
_ACCUMULATING = {
    *("sum", "prod", "mean", "var", "cumsum", "cumprod", "scatter_add"),
    *("matmul", "linear", "grouped_matmul"),
}

# (input, axis, other input, its axis), or (input, axis, -1, size): sizes that must be equal.
SizeCheck = tuple[int, int, int, int]


@dataclass(frozen=True)
class Settings:
    """The arguments of FusionDefinition that bear on what it compiles."""

    options: Options
    strict: bool
    as_of: datetime.date | None
    is_legacy: bool  # For the module `nvfuser`, as against `nvfuser_direct`.


class Fusion(Draft):
    """The graph of a FusionDefinition. Only caches have a use for it."""

    def __init__(self, settings: Settings, script: Script) -> None:
        super().__init__(script, settings.strict)
        self.settings = settings
        self.is_legacy = settings.is_legacy
        self.accumulates = False  # Some op adds up many elements.
        self.outputs: list[tuple[Tensor, list[int] | None]] = []
        self.updates: list[tuple[int, int]] = []
        self.padded: dict[int, Tensor] = {}  # The operand of each pad.
        self.reordered: dict[int, Tensor] = {}  # The operand of each stride_order.
        self.optional: set[int] = set()  # Parts of results, which go if nothing uses them.
        self.seed_position: int | None = None  # Of the input that each call draws for itself.
        self._seed: Tensor | None = None
        self._streams = 0
        self._constants: dict[tuple[str, str], int] = {}
        self._equal_sizes: list[tuple[int, SizeCheck]] = []

    def predates(self, year: int, month: int, day: int) -> bool:
        """Whether the definition was written before a change of meaning on that day."""
        as_of = self.settings.as_of
        return as_of is not None and as_of < datetime.date(year, month, day)

    def key(self) -> tuple[Settings, str]:
        return self.settings, "\n".join(self.script.lines)

    def is_input(self, value: Val) -> bool:
        return value._node in self.inputs

    # Arguments.

    def operand(self, value: Any, name: str = "each operand") -> Val:
        if not isinstance(value, Val):
            try:
                dtype = python_scalar_to_nvfuser_dtype(value)
            except TypeError:
                raise wrong_type(name, "a Tensor, a Scalar or a number", value) from None
            return self.constant(value, dtype)
        if value._fusion is not self:
            raise UserError(f"{value} belongs to another FusionDefinition")
        return value

    def tensor(self, value: Any, name: str = "arg") -> Tensor:
        if not isinstance(value, Tensor):
            raise wrong_type(name, "a Tensor of this fusion", value)
        self.operand(value)
        return value

    def scalar(self, value: Any, name: str) -> Scalar:
        operand = self.operand(value, name)
        if not isinstance(operand, Scalar):
            raise wrong_type(name, "a Scalar or a number", value)
        return operand

    def extent(self, value: Any, name: str) -> Scalar:
        """Shape arithmetic may have gone through floats, so a Scalar of any dtype will do."""
        scalar = self.scalar(value if isinstance(value, Val) else as_int(value, name), name)
        return self.convert(scalar, DataType.Int)

    def extents(self, values: Any, name: str) -> list[Scalar]:
        return [self.extent(value, f"each of {name}") for value in as_list(values, name)]

    def shape(self, values: Any, name: str) -> list[Scalar]:
        extents = self.extents(values, name)
        for position, extent in enumerate(extents):
            if (extent._constant or 0) < -1:
                raise UserError(f"entry {position} of {name} is {extent._constant}, below -1")
        return extents

    # Nodes.

    def tensor_input(
        self, dtype: DataType, shape: list[int], layout: Layout, expanded: set[int], is_cpu: bool
    ) -> Tensor:
        name, position = graph_name(dtype), len(self.inputs)
        node = self.draft.host_input(name) if is_cpu else self.draft.input(name, shape)
        self.inputs[node] = position
        self.layouts[node] = layout
        origins: list[Origin] = [
            EXPANDED if axis in expanded else (position, axis) if size == -1 else None
            for axis, size in enumerate(shape)
        ]
        tensor = Tensor(self, node, dtype, origins)
        tensor._on_host = is_cpu
        return tensor

    def scalar_input(self, dtype: DataType) -> Scalar:
        if dtype in COMPLEX:
            node = self.draft.host_input(graph_name(DataType.ComplexDouble))
            self.inputs[node] = len(self.inputs)
            return self.convert(Scalar(self, node, DataType.ComplexDouble), dtype)
        node = self.draft.scalar_input(graph_name(dtype))
        self.inputs[node] = len(self.inputs)
        return Scalar(self, node, dtype)

    def random_stream(self) -> tuple[Tensor, Scalar]:
        """The seed that a call draws from torch's generator, and an offset that no other op has."""
        if self._seed is None:
            self.seed_position = len(self.inputs)
            self._seed = self.tensor_input(DataType.Int, [], Layout((), []), set(), False)
        self._streams += 1
        return self._seed, self.constant(self._streams - 1, DataType.Int)

    def is_host_scalar(self, value: Val) -> bool:
        return self.draft.is_scalar(value._node)

    def as_tensor(self, value: Val) -> Tensor:
        """A Scalar becomes a tensor of rank 0."""
        if isinstance(value, Tensor):
            return value
        if not self.is_host_scalar(value):
            return Tensor(self, value._node, value._dtype, None)
        result: Tensor = self.apply("full", [value])
        self.optional.add(result._node)
        return result

    def constant(self, value: Any, dtype: DataType) -> Scalar:
        name, kind = graph_name(dtype), python_scalar_to_nvfuser_dtype(value)
        if dtype in COMPLEX:
            return self._complex_constant(complex(value), dtype)
        if kind in COMPLEX:
            value = bool(value) if dtype is DataType.Bool else float(value.real)
        elif kind is not DataType.Bool:
            value = as_int(value, "an integer") if kind is DataType.Int else float(value)
        rounded: Number = _C.convert(value, name)
        key = (name, repr(rounded))
        if key not in self._constants:
            self._constants[key] = self.draft.constant(rounded, name)
        return Scalar(self, self._constants[key], dtype, rounded)

    def _complex_constant(self, value: complex, dtype: DataType) -> Scalar:
        real, imag = (self.constant(part, part_of(dtype)) for part in (value.real, value.imag))
        result: Scalar = self.pointwise("complex", [real, imag], dtype)
        result._complex = complex(cast(float, real._constant), cast(float, imag._constant))
        self.optional.add(result._node)
        return result

    def apply(
        self,
        op: str,
        operands: Sequence[Val],
        attributes: Sequence[int] = (),
        dtype: DataType | None = None,
        origins: Sequence[Origin] | None = None,
    ) -> Any:
        """Adds one of the compiler's ops. The result has `dtype`, or else the first operand's."""
        dtype = dtype or operands[0]._dtype
        nodes = [operand._node for operand in operands]
        node = self.draft.apply(op, nodes, attributes, graph_name(dtype) if op == "cast" else None)
        self.accumulates |= op in _ACCUMULATING
        if self.draft.is_scalar(node):
            return Scalar(self, node, dtype)
        result = Tensor(self, node, dtype, origins)
        tensors = [operand for operand in operands if isinstance(operand, Tensor)]
        result._on_host = bool(tensors) and all(tensor._on_host for tensor in tensors)
        return result

    def apply_in(
        self,
        dtype: DataType,
        op: str,
        operands: Sequence[Val],
        attributes: Sequence[int] = (),
        origins: Sequence[Origin] | None = None,
    ) -> Any:
        """Computes an op in `dtype`, by way of a wider one if the compiler's op lacks it."""
        if dtype in COMPLEX and graph_name(dtype) not in OPS[op].dtypes:
            raise NotSupported(f"{op} of {dtype} is not supported")
        wider = [DataType.Float] if dtype in NARROW else [DataType.Int, DataType.Double]
        inner = next((t for t in (dtype, *wider) if graph_name(t) in OPS[op].dtypes), dtype)
        operands = [self.convert(self.convert(operand, dtype), inner) for operand in operands]
        if OPS[op].gives_bool:
            dtype = inner = DataType.Bool
        elif op == "abs":
            dtype, inner = part_of(dtype), part_of(inner)
        if OPS[op].pointwise:
            return self.convert(self.pointwise(op, operands, inner), dtype)
        return self.convert(self.apply(op, operands, attributes, inner, origins), dtype)

    def pointwise(self, op: str, operands: Sequence[Val], dtype: DataType) -> Any:
        """Adds a pointwise op, with leading broadcast axes for operands of lower rank."""
        ranks = [o.ndim for o in operands if isinstance(o, Tensor)]
        rank = max(ranks, default=0)
        if dtype in COMPLEX and all(map(self.is_host_scalar, operands)):
            operands = [*map(self.as_tensor, operands)]
        aligned = [
            o if self.is_host_scalar(o) else self.with_rank(self.as_tensor(o), rank)
            for o in operands
        ]
        result = self.apply(op, aligned, dtype=dtype)
        if not ranks:
            return Scalar(self, result._node, dtype)
        tensors = [operand for operand in aligned if isinstance(operand, Tensor)]
        for axis in range(rank):
            result._origins[axis] = self._pair_axes(result._node, tensors, axis)
        return result

    def _pair_axes(self, node: int, tensors: list[Tensor], axis: int) -> Origin:
        """The compiler stretches any axis of size 1, and nvFuser only one that was declared so."""
        axes = [(t._shape[axis], t._origins[axis]) for t in tensors if t._shape[axis] != 1]
        real = [(size, origin) for size, origin in axes if origin != EXPANDED]
        if not real:
            return EXPANDED if axes else None
        symbol = next((origin for _, origin in real if isinstance(origin, tuple)), None)
        if symbol is not None and self.strict:
            for size, origin in real:
                if isinstance(origin, tuple) and origin != symbol:
                    self._equal_sizes.append((node, (*symbol, *origin)))
                elif origin is None and size != -1:
                    self._equal_sizes.append((node, (*symbol, -1, size)))
        return symbol

    def broadcast(self, x: Tensor, new_axes: Sequence[int]) -> Tensor:
        if not new_axes:
            return x
        old = iter(x._origins)
        origins = [None if a in new_axes else next(old) for a in range(x.ndim + len(new_axes))]
        result: Tensor = self.apply("broadcast", [x], new_axes, origins=origins)
        return result

    def with_rank(self, x: Tensor, rank: int) -> Tensor:
        return self.broadcast(x, range(rank - x.ndim))

    def copy(self, x: Tensor, op: str = "copy") -> Tensor:
        result: Tensor = self.apply(op, [x], origins=x._origins)
        return result

    def convert(self, value: _V, dtype: DataType) -> _V:
        """An implicit cast, which leaves no op where it can."""
        if graph_name(value._dtype) == graph_name(dtype):
            return value
        if isinstance(value, Scalar) and not value.is_symbolic():
            return cast(_V, self.constant(value._value(), dtype))
        return cast(_V, self.pointwise("cast", [value], dtype))

    @staticmethod
    def common_dtype(operands: Sequence[Val]) -> DataType:
        return promote(
            (1 + o._has_dims if isinstance(o, Tensor) else 0, o._dtype) for o in operands
        )

    def update(self, target: Tensor, value: Tensor) -> None:
        if not self.is_input(target):
            raise UserError(f"{target} can't be updated in place, as it is no input of the fusion")
        if self.is_input(value) and self.strict:
            value = self.copy(value)
        self.draft.update(target._node, value._node)
        self.updates.append((target._node, value._node))

    # The finished graph.

    def lower(self) -> tuple[_C.Fusion, list[SizeCheck]]:
        """The compiler's graph, and the sizes that nvFuser's rules want equal beyond it."""
        if not self.outputs and not self.updates:
            raise NotSupported("Fusion is empty! Give it an output with add_output")
        outputs = [self._output(value, order) for value, order in self.outputs]
        self.is_open = False
        layouts = {node: (at.transforms, at.contiguity) for node, at in self.layouts.items()}
        fusion, kept = self.draft.finish(layouts, outputs, None if self.strict else self.optional)
        checks = dict.fromkeys(check for node, check in self._equal_sizes if kept[node])
        return fusion, list(checks)

    def _output(self, value: Tensor, order: list[int] | None) -> tuple[int, list[int] | None]:
        in_place = self._lies_in_an_input(value)
        if order is not None:
            return (self.copy(value) if in_place else value)._node, order
        if in_place or value._node not in self.axis_orders:
            return value._node, None
        if self.axis_orders[value._node] is None:
            raise NotSupported(f"strides can't express the allocation domain of the output {value}")
        source = self.reordered.get(value._node, value)
        needs_copy = not self.strict or self._lies_in_an_input(source)
        return (value if needs_copy else source)._node, self.axis_orders[value._node]

    def _lies_in_an_input(self, value: Tensor) -> bool:
        return self.is_input(value) or any(value._node == node for _, node in self.updates)
