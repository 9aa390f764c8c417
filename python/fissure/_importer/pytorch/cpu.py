"""Runs a script that was written for a GPU on the CPU. A case can be replayed on either."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode


def _on_cpu(value: Any) -> Any:
    is_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return torch.device("cpu") if is_gpu else value


class _Moves(TorchFunctionMode):
    def __torch_function__(
        self,
        function: Any,
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if function is torch.device:
            return function(*args, **(kwargs or {}))
        keywords = {key: _on_cpu(value) for key, value in (kwargs or {}).items()}
        if isinstance(keywords.get("device"), int):
            keywords["device"] = "cpu"
        return function(*map(_on_cpu, args), **keywords)


@contextlib.contextmanager
def in_place_of_the_gpu() -> Iterator[None]:
    start_autocast = torch.autocast.__init__

    def autocast(self: Any, device_type: str, dtype: Any = None, *more: Any, **others: Any) -> None:
        usual = torch.float16 if device_type == "cuda" else None
        start_autocast(self, "cpu", dtype or usual, *more, **others)

    with (
        mock.patch.object(torch.autocast, "__init__", autocast),
        mock.patch.object(torch, "set_default_device", lambda _: None),
        mock.patch.multiple(torch.cuda, synchronize=lambda *_: None, set_device=lambda _: None),
        _Moves(),
    ):
        yield
