"""Ops that raise on the CPU, where a GPU would fault or give an undefined result.

Another rounding can move an index out of range, and a random draw can make a divisor zero.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from fissure.targets._programs.interposer import Interposer

_INDEX_PARAMETERS = {"index", "indices", "target"}
_DIVISIONS = {"div", "floor_divide", "fmod", "remainder"}


def _on_host(x: Any) -> Any:
    return x.to("cpu", copy=True) if isinstance(x, torch.Tensor) else x


class HostChecks(Interposer):
    """Tries each op that takes indices, or divides by integers, on the CPU first."""

    def call(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        divides = op.overloadpacket.__name__.removesuffix("_") in _DIVISIONS
        checked = {"other"} if divides else _INDEX_PARAMETERS
        named = zip(op._schema.arguments, args, strict=False)
        operands = tree_leaves([x for parameter, x in named if parameter.name in checked])
        tensors = (x for x in operands if isinstance(x, torch.Tensor))
        if any(x.is_cuda and not x.is_floating_point() for x in tensors):
            op(*tree_map(_on_host, args), **tree_map(_on_host, kwargs))
        return op(*args, **kwargs)
