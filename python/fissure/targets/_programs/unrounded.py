"""Runs eager with halves kept in f32, as a compiler may between ops. Then none overflows either."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from fissure.targets._programs.interposer import Interposer

# These give their operand itself if it has the dtype already.
_CASTS = ("to", "type", "type_as", "float", "half", "bfloat16")


def is_half(dtype: object) -> bool:
    return dtype in (torch.float16, torch.bfloat16)


def as_single(x: torch.Tensor) -> torch.Tensor:
    return x.float() if is_half(x.dtype) else x


class Casts(TorchFunctionMode):
    """Notes which casts made a copy or, given such notes, makes the same ones do so.

    With other dtypes other casts would copy, and a later write would reach other tensors.
    """

    def __init__(self, copied: Sequence[bool] = ()) -> None:
        super().__init__()
        self._given = iter(copied)
        self.copied: list[bool] = []

    def __torch_function__(
        self,
        function: Any,
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if getattr(function, "__name__", "") not in _CASTS or not isinstance(result, torch.Tensor):
            return result
        copied = result is not args[0]
        self.copied.append(copied)
        if next(self._given, copied) == copied:
            return result
        return args[0] if copied else result.clone()


class _Singles(Interposer):
    def call(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if op is torch.ops.aten.view.dtype:
            raise RuntimeError("the bits of a half are not those of a float")
        args, kwargs = tree_map(lambda x: torch.float32 if is_half(x) else x, (args, kwargs))
        return op(*args, **kwargs)


@contextlib.contextmanager
def unrounded(casts: Casts) -> Iterator[None]:
    """For inputs that went through `as_single`. `casts` has seen a run with the real dtypes."""
    with _Singles(), Casts(casts.copied):
        yield
