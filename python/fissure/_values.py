"""The tensors, scalars and vectors that a definition hands out."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from fissure._arguments import as_bool, as_list, wrong_type
from fissure._draft import Draft
from fissure._dtypes import DataType
from fissure._layout import (
    Contiguity,
    Domain,
    IterDomain,
    Layout,
    as_contiguity,
    dense_axis_order,
    promised,
)
from fissure._script import Verbatim

Number: TypeAlias = bool | int | float

# What nvFuser knows of an axis beyond its size: that it is expanded, or that it is the symbolic
# axis (input, axis), which is never a broadcast axis, whatever its size at the call.
EXPANDED = "expanded"
Origin: TypeAlias = tuple[int, int] | str | None


def _operator(op: str, reflected: bool = False) -> Callable[[Val, Operand], Any]:
    def method(self: Val, other: Operand) -> Any:
        if not isinstance(other, Val | Number | complex):
            return NotImplemented
        return getattr(self._fusion.ops, op)(*((other, self) if reflected else (self, other)))

    return method


class Val:
    """A tensor or a scalar of one fusion. `/` is `div` and `%` is `mod`, so ints truncate."""

    def __init__(self, fusion: Draft, node: int, dtype: DataType) -> None:
        self._fusion = fusion
        self._node = node
        self._dtype = dtype
        self._name = ""  # In the printed definition.
        self._identical: bool | None = None

    @property
    def index(self) -> int:
        return self._node

    def dtype(self) -> DataType:
        return self._dtype

    def is_tensor(self) -> bool:
        return isinstance(self, Tensor)

    def __repr__(self) -> str:
        return self._name

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Until April 2023, each op was also a method of its first operand."""
            if "_comparison" in vars(self) and not name.startswith("__"):
                self._add_comparison()
                return getattr(self, name)
            if name.startswith("_"):
                raise AttributeError(name)
            return functools.partial(getattr(self._fusion.ops, name), self)

    def _compare(self, op: str, other: Any) -> Any:
        """The op's result. Its truth is that of `is`, so that `value in values` works.

        Python compares whatever lies in a list, so the op is added only once its result is used.
        """
        is_number = isinstance(other, Number | complex)
        comparable = is_number or getattr(other, "_fusion", None) is self._fusion
        if not (comparable and self._fusion.is_open):
            return NotImplemented
        is_tensor = isinstance(self, Tensor) or isinstance(other, Tensor)
        result = object.__new__(Tensor if is_tensor else Scalar)
        identical = (self is other) == (op == "eq")
        vars(result).update(
            _fusion=self._fusion, _identical=identical, _comparison=(op, self, other)
        )
        return result

    def _add_comparison(self) -> None:
        fusion = self._fusion
        op, *operands = vars(self)["_comparison"]
        in_op, fusion.in_op = fusion.in_op, False  # The script needs a line for it.
        try:
            result = getattr(fusion.ops, op)(*operands)
        finally:
            fusion.in_op = in_op
        vars(self).update(vars(result), _identical=self._identical)
        del vars(self)["_comparison"]

    def __eq__(self, other: object) -> Any:
        return self._compare("eq", other)

    def __ne__(self, other: object) -> Any:
        return self._compare("ne", other)

    def __bool__(self) -> bool:
        return self._identical is not False

    def __hash__(self) -> int:
        return id(self)

    def __neg__(self) -> Any:
        return self._fusion.ops.neg(self)

    def __abs__(self) -> Any:
        return self._fusion.ops.abs(self)

    def __invert__(self) -> Any:
        return self._fusion.ops.bitwise_not(self)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __and__, __rand__ = _operator("bitwise_and"), _operator("bitwise_and", True)
    __or__, __ror__ = _operator("bitwise_or"), _operator("bitwise_or", True)
    __xor__, __rxor__ = _operator("bitwise_xor"), _operator("bitwise_xor", True)
    __lshift__ = _operator("bitwise_left_shift")
    __rlshift__ = _operator("bitwise_left_shift", True)
    __rshift__ = _operator("bitwise_right_shift")
    __rrshift__ = _operator("bitwise_right_shift", True)
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")


class Scalar(Val):
    """A number on the host: a constant, an input, or something computed from those and sizes.

    To the compiler a complex one is a tensor of rank 0, and so is all that is computed from it.
    """

    def __init__(
        self, fusion: Draft, node: int, dtype: DataType, constant: Number | None = None
    ) -> None:
        super().__init__(fusion, node, dtype)
        self._constant = constant
        self._complex: complex | None = None  # The value of a complex constant.

    def _value(self) -> complex | None:
        return self._constant if self._complex is None else self._complex

    def is_symbolic(self) -> bool:
        return self._value() is None


class Vector(list[Scalar]):
    """A list of integer scalars, such as a shape."""

    @property
    def size(self) -> int:
        return len(self)


class Tensor(Val):
    """A tensor of a fusion, also known as TensorView.

    Splits, merges and reorders of its loop domain serve to describe an allocation domain. They have
    no effect on how it is computed.
    """

    def __init__(
        self, fusion: Draft, node: int, dtype: DataType, origins: Sequence[Origin] | None
    ) -> None:
        super().__init__(fusion, node, dtype)
        self._shape = fusion.draft.shape(node)
        self._origins = list(origins or [None] * self.ndim)
        self._has_dims = self.ndim > 0  # For promotion; also true of a full reduction.
        self._on_host = False  # Computed from CPU scalar tensors alone.
        self._domain: Domain | None = None

    @property
    def ndim(self) -> int:
        return len(self._shape)

    def shape(self) -> Vector:
        shape: Vector = self._fusion.ops.shape(self)
        return shape

    def size(self, dim: int) -> Scalar:
        size: Scalar = self._fusion.ops.size(self, dim)
        return size

    def _axes(self) -> Domain:
        if self._domain is None:
            broadcast = zip(self._shape, self._origins, strict=True)
            self._domain = Domain(self._shape, [n == 1 or o == EXPANDED for n, o in broadcast])
        return self._domain

    def get_logical_domain(self) -> list[IterDomain]:
        return list(self._axes().logical)

    def get_loop_domain(self) -> list[IterDomain]:
        return list(self._axes().loop)

    def axis(self, index: int) -> IterDomain:
        return self._axes().loop[index]

    def split(self, axis: int, factor: int, inner_split: bool = True) -> Tensor:
        self._fusion.require_open()
        self._axes().split(axis, factor, as_bool(inner_split, "inner_split"))
        self._fusion.script.call(f"{self}.split", [axis, factor, inner_split])
        return self

    def outer_split(self, axis: int, factor: int) -> Tensor:
        return self.split(axis, factor, inner_split=False)

    def merge(self, axis_o: int, axis_i: int | None = None) -> Tensor:
        self._fusion.require_open()
        self._axes().merge(axis_o, axis_i)
        self._fusion.script.call(f"{self}.merge", [axis_o, axis_i])
        return self

    def reorder(self, old2new: dict[int, int] | Sequence[int]) -> Tensor:
        self._fusion.require_open()
        self._axes().reorder(old2new)
        self._fusion.script.call(f"{self}.reorder", [old2new])
        return self

    def set_allocation_domain(
        self, new_allocation_domain: Sequence[IterDomain], contiguity: bool | Sequence[Contiguity]
    ) -> None:
        """Declares how an input lies in memory, or asks for an output's order of axes."""
        fusion, domain = self._fusion, self._axes()
        fusion.require_open()
        axes = as_list(new_allocation_domain, "the allocation domain")
        for axis in axes:
            if not isinstance(axis, IterDomain):
                raise wrong_type("each allocation axis", "an IterDomain", axis)
        transforms = domain.transforms_to(axes)
        flags = as_contiguity(contiguity, [axis.is_broadcast() for axis in axes], fusion.strict)
        if self._node in fusion.inputs:
            fusion.layouts[self._node] = Layout(
                transforms, promised(flags, contiguity, fusion.strict)
            )
        else:
            fusion.axis_orders[self._node] = dense_axis_order(axes, transforms)
        kind, source = ("loop", domain.loop)
        if not all(axis in source for axis in axes):
            kind, source = ("logical", domain.logical)
        places = [source.index(axis) for axis in axes]
        spelled = Verbatim(f"[{self}.get_{kind}_domain()[i] for i in {places}]")
        fusion.script.call(
            f"{self}.set_allocation_domain", [spelled, contiguity is not False and flags]
        )


Operand: TypeAlias = Val | Number | complex
Extent: TypeAlias = Scalar | int
