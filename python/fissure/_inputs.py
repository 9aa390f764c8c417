"""The overloads of define_tensor, from every release."""

from typing import Any

from fissure._arguments import as_bool, as_dtype, as_int, as_ints, as_list
from fissure._dtypes import DataType
from fissure._graph import Fusion
from fissure._layout import (
    Layout,
    as_contiguity,
    axis_order_of,
    compute_tensor_descriptor,
    promised,
    reorder,
    stride_order_of,
)
from fissure._values import Tensor
from fissure.errors import UserError

_MAX_RANK = 12


def define_tensor(fusion: Fusion, *args: Any, **kwargs: Any) -> Tensor:
    if "symbolic_sizes" in kwargs and "shape" not in kwargs:
        kwargs["shape"] = kwargs.pop("symbolic_sizes")
    strided = {"sizes", "strides", "static_sizes"} & kwargs.keys() or (
        len(args) > 1 and _are_strides(args[1])
    )
    ranked = "ndims" in kwargs or (args and type(args[0]) is int)
    overload: Any = _with_rank if ranked else _with_strides if strided else _with_contiguity
    try:
        tensor: Tensor = overload(fusion, *args, **kwargs)
    except TypeError as error:
        message = str(error).removeprefix(f"{overload.__name__}() ")
        raise TypeError(f"define_tensor: {message}") from None
    return tensor


def _are_strides(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(
        not isinstance(entry, bool | None) for entry in value
    )


def _with_rank(
    fusion: Fusion, ndims: Any, dtype: DataType = DataType.Float, is_cpu: bool = False
) -> Tensor:
    """Until early 2023."""
    rank = as_int(ndims, "ndims")
    if not 0 <= rank <= _MAX_RANK:
        raise UserError(f"ndims must be from 0 to {_MAX_RANK}, not {rank}")
    return _with_contiguity(fusion, [-1] * rank, False, dtype, is_cpu)


def _with_strides(
    fusion: Fusion,
    sizes: Any,
    strides: Any,
    dtype: DataType = DataType.Float,
    static_sizes: bool = False,
    is_cpu: bool = False,
) -> Tensor:
    sizes = as_ints(sizes, "sizes")
    contiguity, stride_order = compute_tensor_descriptor(sizes, strides)
    static = as_bool(static_sizes, "static_sizes")
    shape = [size if static or size == 1 else -1 for size in sizes]
    return _with_contiguity(fusion, shape, contiguity, dtype, is_cpu, stride_order)


def _with_contiguity(
    fusion: Fusion,
    shape: Any,
    contiguity: Any = False,
    dtype: DataType = DataType.Float,
    is_cpu: bool = False,
    stride_order: Any = (),
    *,
    contiguous: Any = None,
) -> Tensor:
    shape, dtype, is_cpu = as_ints(shape, "shape"), as_dtype(dtype), as_bool(is_cpu, "is_cpu")
    if is_cpu and shape:
        raise UserError(f"a tensor with is_cpu=True must have no dimensions, not {len(shape)}")
    stride_order = as_ints(stride_order, "stride_order")
    order = axis_order_of(stride_order, len(shape)) if stride_order else [*range(len(shape))]
    broadcast = [shape[axis] == 1 for axis in order]
    if contiguous is not None:
        contiguity = _earliest_contiguity(as_list(contiguous, "contiguous"), broadcast)
    flags = as_contiguity(contiguity, broadcast, fusion.strict)
    expanded = {a for a, flag in zip(order, flags, strict=True) if flag is None and shape[a] != 1}
    layout = Layout(reorder(order), promised(flags, contiguity, fusion.strict))
    tensor = fusion.tensor_input(dtype, shape, layout, expanded, is_cpu)

    printed = {"shape": shape, "contiguity": flags, "dtype": dtype, "is_cpu": is_cpu}
    if contiguity is False and not fusion.strict:
        printed["contiguity"] = False
    if order != sorted(order):
        printed["stride_order"] = stride_order_of(order)
    fusion.script.call("fd.define_tensor", (), printed, tensor)
    return tensor


def _earliest_contiguity(flags: list[Any], broadcast: list[bool]) -> list[Any]:
    """Before None marked a dimension of size 1, it had a bool, or no entry at all."""
    if len(flags) == broadcast.count(False):
        remaining = iter(flags)
        return [None if is_broadcast else next(remaining) for is_broadcast in broadcast]
    if len(flags) == len(broadcast):
        return [None if unit else flag for flag, unit in zip(flags, broadcast, strict=True)]
    return flags
