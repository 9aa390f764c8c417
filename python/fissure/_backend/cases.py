"""A fusion and the shapes of one call to it, as a case that the fuzzer's commands take."""

import os
import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from fissure import _C
from fissure._backend.builder import dtype_name
from fissure._backend.layouts import hints
from fissure._case import Case


class Call(NamedTuple):
    #: The dtype and the length of each storage.
    storages: list[tuple[torch.dtype, int]]
    #: Numbers, and for each tensor its storage's position, its sizes, strides and offset.
    arguments: list[Any]


def describe(arguments: Sequence[Any]) -> Call | None:
    """The tensors may be real or traced. None if a size is not known until the graph runs."""
    call = Call([], [])
    positions: dict[object, int] = {}
    for x in arguments:
        if x is None:
            return None
        if not isinstance(x, torch.Tensor):
            call.arguments.append(x)
            continue
        if (numbers := hints([x.storage_offset(), *x.shape, *x.stride()])) is None:
            return None
        offset, sizes, strides = numbers[0], numbers[1 : x.ndim + 1], numbers[x.ndim + 1 :]
        position = positions.setdefault((x.untyped_storage()._cdata, x.dtype), len(positions))
        if position == len(call.storages):
            call.storages.append((x.dtype, 1))
        last = sum(max(size - 1, 0) * stride for size, stride in zip(sizes, strides, strict=True))
        call.storages[position] = x.dtype, max(call.storages[position][1], offset + last + 1)
        call.arguments.append((position, sizes, strides, offset))
    return call


def make_case(comment: str, fusion: _C.Fusion, options: _C.Options, call: Call | None) -> Case:
    """It holds none of the user's data. Its integers are 0, which is in range for any lookup."""

    def storage(seed: int, dtype: torch.dtype, length: int) -> _C.Storage:
        if dtype.is_floating_point:
            return _C.Storage(dtype_name(dtype), length, "uniform", -1, 1, seed, [])
        return _C.Storage(dtype_name(dtype), length, "integers", 0, dtype == torch.bool, seed, [])

    calls = []
    if call is not None:
        storages = [storage(seed, *kind) for seed, kind in enumerate(call.storages)]
        calls.append(_C.Call(storages, call.arguments, False))
    return Case._wrap(_C.Case(comment.encode(), fusion, options, calls))


def save(case: Case) -> str:
    descriptor, path = tempfile.mkstemp(prefix="fissure-", suffix=".fusion")
    with os.fdopen(descriptor, "w") as file:
        file.write(str(case))
    return path
