"""Keeps an index that another rounding has moved out of range from faulting the GPU."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from fissure.targets._programs.interposer import Interposer

_INDEX_PARAMETERS = {"index", "indices", "target"}


def _on_host(x: Any) -> Any:
    return x.to("cpu", copy=True) if isinstance(x, torch.Tensor) else x


class CheckedIndices(Interposer):
    """Tries each op that takes indices on the CPU first, where a bad one only raises."""

    def call(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        named = zip(op._schema.arguments, args, strict=False)
        indices = tree_leaves([x for parameter, x in named if parameter.name in _INDEX_PARAMETERS])
        if any(
            isinstance(x, torch.Tensor) and x.is_cuda and not x.is_floating_point() for x in indices
        ):
            op(*tree_map(_on_host, args), **tree_map(_on_host, kwargs))
        return op(*args, **kwargs)
