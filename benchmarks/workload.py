"""What a suite of the kernel benchmark is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fissure import Case

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
EPSILON = 1e-5

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    name: str
    #: In PyTorch. It gives a tensor or a sequence of them.
    function: Callable[..., Any]
    #: Makes the function's arguments on a device.
    inputs: Callable[[str], list[Any]]
    #: Fissure compiles `function` through its torch.compile back end, unless it has one of these:
    #: a function from a FusionDefinition and its inputs to the outputs, or a whole case.
    define: Callable[..., list[Any]] | None = None
    case: Case | None = None
    symbolic: bool = False
    #: Whether the results can be held against eager's.
    checked: bool = True
    #: How often a training step calls it, if it is part of one.
    calls: int | None = None


@dataclass(frozen=True)
class Random:
    """Makes normally distributed tensors, by default of the workload's dtype."""

    device: str
    dtype: torch.dtype

    def __call__(self, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device, dtype=self.dtype).normal_()

    def f32(self, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).normal_()

    def positive(self, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(0.5, 2)

    def below(self, limit: int, *shape: int, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.empty(shape, device=self.device, dtype=dtype).random_(limit)


def name_of(kind: str, dtype: torch.dtype, shape: Sequence[int]) -> str:
    """As in softmax/bf16/32768x4096."""
    spelling = next(name for name, value in DTYPES.items() if value == dtype)
    return f"{kind}/{spelling}/{'x'.join(map(str, shape))}"
