"""Runs eager without its vector loops, which on the CPU disagree with its scalar ones.

They differ at a NaN in some gradients, and in a remainder whose quotient overflows. Which loop gets
an element depends only on its place and on the strides, so a compiler may follow either.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from fissure.targets._programs import op_kinds
from fissure.targets._programs.interposer import Interposer
from fissure.targets._programs.repeated import is_inexact


def _is_pointwise(op: Any) -> bool:
    """Other ops may take it for granted that an operand, such as a saved mean, has no gaps."""
    return (
        torch.Tag.pointwise in op.tags or op.overloadpacket.__name__ in op_kinds.UNTAGGED_POINTWISE
    )


def _with_gaps(x: Any) -> Any:
    """A copy whose elements are not adjacent, so that no vector can load them."""
    return torch.stack([x, x], -1)[..., 0] if isinstance(x, torch.Tensor) else x


class ScalarLoops(Interposer):
    def call(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        # While torch resolves a lazy conjugation or negation, a copy of ours would lose it.
        is_lazy = any(is_inexact(x) and (x.is_conj() or x.is_neg()) for x in tree_leaves(args))
        if is_lazy or not _is_pointwise(op):
            return op(*args, **kwargs)
        others = op(*tree_map(_with_gaps, args), **tree_map(_with_gaps, kwargs))
        # The op runs as given too, for its results' strides and aliases.
        result = op(*args, **kwargs)
        for y, other in zip(tree_leaves(result), tree_leaves(others), strict=True):
            if is_inexact(y):
                y.copy_(other)
        return result
