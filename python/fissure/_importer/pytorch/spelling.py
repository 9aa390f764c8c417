"""The public spelling of a call that `__torch_function__` has met."""

import functools
import inspect
import math
import re
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

DTYPES = {
    getattr(torch, name): short
    for name, short in zip(
        [
            "float64",
            "float32",
            "float16",
            "bfloat16",
            "int64",
            "int32",
            "bool",
            "int16",
            "int8",
            "uint8",
            "float8_e4m3fn",
            "float8_e5m2",
            "complex64",
            "complex128",
        ],
        [
            "f64",
            "f32",
            "f16",
            "bf16",
            "i64",
            "i32",
            "bool",
            "i16",
            "i8",
            "u8",
            "f8e4m3",
            "f8e5m2",
            "c64",
            "c128",
        ],
        strict=True,
    )
}
"""As case files name them."""

NUMBER = "\0"
"""Stands in a statement's text for each of its numbers."""

_SIGNS = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "truediv": "/", "floordiv": "//",
    "mod": "%", "remainder": "%", "pow": "**", "matmul": "@", "and": "&", "or": "|", "xor": "^",
    "lshift": "<<", "rshift": ">>", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">",
    "ge": ">=",
}  # fmt: skip
_VIEW_ATTRIBUTES = ("T", "mT", "H", "mH", "real", "imag", "data")
_NEEDLESS = ("generator", "pin_memory", "layout", "non_blocking", "_stacklevel")
_WORD = re.compile(r"[\w ,>.-]*", re.ASCII)
_DEVICE = re.compile(r"(cpu|cuda)(:\d+)?")
_MOST_LISTED = 256


class Unspellable(Exception):
    """A case file can't hold this argument or function."""


class SizeOf(int):
    """A size that remembers whose it is."""

    tensor: torch.Tensor
    axis: int


class Spelled(NamedTuple):
    text: str
    numbers: list[int | float]
    writes: bool


def literal(number: float) -> str:
    return repr(number) if math.isfinite(number) else f'float("{number}")'


@functools.cache
def _public_names() -> dict[int, str]:
    modules = {
        "torch.Tensor": torch.Tensor,
        "torch": torch,
        "F": torch.nn.functional,
        "torch.special": torch.special,
        "torch.linalg": torch.linalg,
        "torch.fft": torch.fft,
    }
    names: dict[int, str] = {}
    for prefix, module in modules.items():
        for name in dir(module):
            function = inspect.getattr_static(module, name, None)
            if callable(function) and (
                id(function) not in names or name == getattr(function, "__name__", "")
            ):
                names[id(function)] = f"{prefix}.{name}"
    return names


def name_of(function: Any) -> str:
    """As in "torch.add", "F.gelu", "torch.Tensor.view" or "torch.Tensor.shape"."""
    if isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return f"torch.ops.{function}".removesuffix(".default")
    name: str = function.__name__
    if name == "__get__":
        return f"torch.Tensor.{getattr(function.__self__, '__name__', '')}"
    return _public_names().get(id(function), f"torch.ops.aten.{name}")


def is_attribute(function: Any) -> bool:
    return getattr(function, "__name__", "") == "__get__"


def is_view_attribute(function: Any) -> bool:
    return name_of(function).removeprefix("torch.Tensor.") in _VIEW_ATTRIBUTES


def _without_defaults(function: Any, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """A function of torch's that is written in Python passes all its arguments on."""
    usual = (
        inspect.signature(function).parameters if isinstance(function, types.FunctionType) else {}
    )

    def is_usual(key: str, value: object) -> bool:
        default = usual[key].default if key in usual else None
        return key in _NEEDLESS or (type(value) is type(default) and value == default)

    return {key: value for key, value in kwargs.items() if not is_usual(key, value)}


class _Speller:
    def __init__(self, variable: Callable[[torch.Tensor], str]) -> None:
        self._variable = variable
        self.numbers: list[int | float] = []

    def operand(self, value: Any) -> str:
        if isinstance(value, torch.Tensor):
            return self._variable(value)
        if isinstance(value, SizeOf):
            return f"{self._variable(value.tensor)}.size({value.axis})"
        if value is None or isinstance(value, bool | torch.dtype | torch.memory_format):
            return str(value)
        if isinstance(value, int | float):
            self.numbers.append(int(value) if isinstance(value, int) else float(value))
            return NUMBER
        if isinstance(value, complex):
            return f"complex({literal(value.real)}, {literal(value.imag)})"
        if isinstance(value, torch.device) or (isinstance(value, str) and _DEVICE.fullmatch(value)):
            return "device"
        if isinstance(value, str) and _WORD.fullmatch(value):
            return f'"{value}"'
        if (
            isinstance(value, list | tuple | range)
            and len(self.numbers) + len(value) <= _MOST_LISTED
        ):
            return f"[{', '.join(map(self.operand, value))}]"
        if type(value).__module__ == "numpy" and value.ndim == 0:
            return self.operand(value.item())
        raise Unspellable(f"an argument of type {type(value).__name__}")

    def index(self, index: Any) -> str:
        if index is Ellipsis:
            return "..."
        if not isinstance(index, slice):
            return self.operand(index)
        ends = [
            "" if end is None else self.operand(end)
            for end in (index.start, index.stop, index.step)
        ]
        return ":".join(ends).removesuffix(":") if index.step is None else ":".join(ends)

    def element(self, x: torch.Tensor, indices: Any) -> str:
        tensor = self.operand(x)
        listed = ", ".join(map(self.index, indices if isinstance(indices, tuple) else [indices]))
        return f"{tensor}[{listed or '()'}]"

    def operator(self, method: str, args: Sequence[Any]) -> tuple[str, bool] | None:
        bare = method.strip("_")
        if method == "__getitem__":
            return self.element(*args), False
        if method == "__setitem__":
            return f"{self.element(*args[:2])} = {self.operand(args[2])}", True
        if len(args) == 1 and bare in ("neg", "invert") and method != "neg_":
            return f"{'-' if bare == 'neg' else '~'}{self.operand(args[0])}", False
        is_special = method.startswith("__")
        if len(args) != 2 or (method.endswith("_") and not is_special):
            return None
        if bare in _SIGNS:
            return f"{self.operand(args[0])} {_SIGNS[bare]} {self.operand(args[1])}", False
        if not is_special or bare[1:] not in _SIGNS:
            return None
        if bare[0] == "r":
            return f"({self.operand(args[1])}) {_SIGNS[bare[1:]]} {self.operand(args[0])}", False
        return f"{self.operand(args[0])} {_SIGNS[bare[1:]]}= {self.operand(args[1])}", True

    def call(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[str, bool]:
        name = name_of(function)
        kwargs = _without_defaults(function, kwargs)
        method = name.removeprefix("torch.Tensor.")
        if is_attribute(function):
            return f"{self.operand(args[0])}.{method}", False
        if method != name and not kwargs and (spelled := self.operator(method, args)):
            return spelled
        if method.startswith("__"):
            raise Unspellable("no operator")
        if method != name:
            name, args = f"{self.operand(args[0])}.{method}", args[1:]
        words = [*map(self.operand, args), *(f"{k}={self.operand(v)}" for k, v in kwargs.items())]
        writes = "out" in kwargs or any(part.endswith("_") for part in name.split("."))
        return f"{name}({', '.join(words)})", writes


def spell(
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    variable: Callable[[torch.Tensor], str],
) -> Spelled:
    speller = _Speller(variable)
    text, writes = speller.call(function, args, kwargs)
    return Spelled(text, speller.numbers, writes)
