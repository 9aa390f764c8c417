"""Makes an op raise where it would end the process, fault the GPU or give an undefined result.

Another rounding can move an index out of range or turn a NaN into the least integer, and a random
draw can make a divisor zero.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map

from fissure.targets._programs.interposer import Interposer

_INDEX_PARAMETERS = {"index", "indices", "target"}


def _on_host(x: Any) -> Any:
    return x.to("cpu", copy=True) if isinstance(x, torch.Tensor) else x


def _is_integer(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and not (x.is_floating_point() or x.is_complex())


def _check_division(name: str, a: Any, b: Any) -> None:
    if name != "lcm" and _is_integer(b) and (b == 0).any():
        raise RuntimeError("an integer is divided by zero")
    dtype = torch.result_type(a, b)
    if name in ("div", "lcm") and dtype in (torch.int32, torch.int64) and _is_integer(a):
        divisor = torch.gcd(a, b) if name == "lcm" else b
        if ((a.to(dtype) == torch.iinfo(dtype).min) & (divisor == -1)).any():  # x86 traps.
            raise RuntimeError("the least integer is divided by -1")


class CheckedDomains(Interposer):
    def call(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name = op.overloadpacket.__name__.removesuffix("_")
        divides = name in ("floor_divide", "fmod", "lcm", "remainder") or kwargs.get(
            "rounding_mode"
        )
        if divides and all(isinstance(x, int) or _is_integer(x) for x in args[:2]):
            _check_division(name, *args[:2])
        named = zip(op._schema.arguments, args, strict=False)
        indices = tree_leaves([x for parameter, x in named if parameter.name in _INDEX_PARAMETERS])
        if any(_is_integer(x) and x.is_cuda for x in indices):  # On the CPU, a bad one only raises.
            op(*tree_map(_on_host, args), **tree_map(_on_host, kwargs))
        return op(*args, **kwargs)
