"""The table of lowering rules.

A rule takes the traced result, and then the op's own arguments, with a `Tensor` for each tensor.
Torch has already promoted dtypes and inferred shapes, so a rule reads both off the result, and what
it returns is rounded to the result's dtype.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import torch

from fissure._backend.builder import Builder, Extent, Number, Value, compute_dtype

aten, prims = torch.ops.aten, torch.ops.prims

Operand: TypeAlias = Value | Number
Rule: TypeAlias = Callable[..., Value | Sequence[Value]]
_Rule = TypeVar("_Rule", bound=Rule)

RULES: dict[Any, Rule] = {}


def lowers(*ops: Any) -> Callable[[_Rule], _Rule]:
    """Each op is one overload, or a name that stands for all of its overloads."""

    def register(rule: _Rule) -> _Rule:
        for op in ops:
            is_packet = isinstance(op, torch._ops.OpOverloadPacket)
            overloads = [getattr(op, name) for name in op.overloads()] if is_packet else [op]
            RULES.update(dict.fromkeys(overloads, rule))
        return rule

    return register


class Result:
    """What torch traced for an op. If the op has several results, this describes the first."""

    def __init__(self, builder: Builder, metas: Sequence[torch.Tensor]) -> None:
        self.builder = builder
        self.metas = metas
        self.dtype = metas[0].dtype
        self.shape: Sequence[Extent] = metas[0].shape

    def take(self, x: Operand) -> Value:
        """An operand, in the dtype in which the op computes."""
        if isinstance(x, Value) and not x.dtype.is_floating_point:
            x = x.to(self.dtype)
        return self.builder.value(x, compute_dtype(self.dtype))

    def cast(self, x: Operand) -> Value:
        return self.builder.value(x, self.dtype)

    def full(self, x: Operand) -> Value:
        return self.cast(x).expand(self.shape)
