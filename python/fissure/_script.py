"""A definition as it was written, kept as Python source.

It is what `repr` prints, and it is the key under which caches hold a fusion.
"""

import collections
import math
import numbers
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch


class Verbatim(str):
    """Source text, as against a string to be quoted."""


def spell(value: Any) -> str:
    """Source that evaluates to the value, with nothing but DataType in scope."""
    if isinstance(value, Verbatim):
        return str(value)
    if value is None or isinstance(value, bool | str):
        return repr(value)
    if hasattr(value, "__index__"):
        return str(operator.index(value))
    if isinstance(value, numbers.Real):
        number = float(value)
        return repr(number) if math.isfinite(number) else f'float("{number}")'
    if isinstance(value, numbers.Complex):
        return f"complex({spell(value.real)}, {spell(value.imag)})"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{spell(k)}: {spell(v)}" for k, v in value.items()) + "}"
    if isinstance(value, Iterable):
        return "[" + ", ".join(map(spell, value)) + "]"
    return repr(value)


class Script:
    def __init__(self, tensor_prefix: str, scalar_prefix: str) -> None:
        self.lines: list[str] = []
        self._prefixes = {True: tensor_prefix, False: scalar_prefix}
        self._counts: collections.Counter[str] = collections.Counter()

    def call(
        self,
        function: str,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        result: Any = None,
    ) -> None:
        """Adds a statement, and names the values in its result."""
        spelled = [*map(spell, args), *(f"{k}={spell(v)}" for k, v in (kwargs or {}).items())]
        target = "" if result is None else f"{self._target(result)} = "
        self.lines.append(f"{target}{function}({', '.join(spelled)})")

    def _target(self, result: Any) -> str:
        if result is None:
            return "_"
        if isinstance(result, tuple):
            return ", ".join(map(self._target, result))
        if isinstance(result, list):
            return f"[{', '.join(map(self._target, result))}]"
        if not result._name:
            prefix = self._prefixes[result.is_tensor()]
            result._name = f"{prefix}{self._counts[prefix]}"
            self._counts[prefix] += 1
        return str(result._name)

    def function(self, name: str) -> str:
        body = "".join(f"    {line}\n" for line in self.lines or ["pass"])
        return f"def {name}(fd : FusionDefinition) -> None :\n{body}"


def spell_inputs(inputs: Iterable[Any]) -> str:
    """Source that makes `inputs`, with random data and the same sizes, strides and sharing."""
    inputs = list(inputs)
    tensors = [value for value in inputs if isinstance(value, torch.Tensor)]
    users = collections.Counter(tensor.untyped_storage()._cdata for tensor in tensors)
    shared: dict[tuple[int, torch.dtype], str] = {}
    setup, entries = [], []
    for value in inputs:
        if not isinstance(value, torch.Tensor):
            entries.append(spell(value))
            continue
        storage = value.untyped_storage()
        alone = users[storage._cdata] == 1
        if alone and value.is_contiguous() and value.storage_offset() == 0:
            entries.append(_random_tensor(tuple(value.shape), value))
            continue
        base = _random_tensor((storage.nbytes() // value.element_size(),), value)
        if not alone:
            key = (storage._cdata, value.dtype)
            if key not in shared:
                shared[key] = f"storage{len(shared)}"
                setup.append(f"{shared[key]} = {base}\n")
            base = shared[key]
        view = f"{tuple(value.shape)}, {value.stride()}, {value.storage_offset()}"
        entries.append(f"{base}.as_strided({view})")
    return "".join([*setup, "inputs = [\n", *(f"    {entry},\n" for entry in entries), "]\n"])


def _random_tensor(shape: tuple[int, ...], like: torch.Tensor) -> str:
    """Integers keep their range, since they may be indices."""
    bounds = ""
    if like.dtype in (torch.int32, torch.int64) and like.numel():
        high = min(int(like.max()) + 1, torch.iinfo(like.dtype).max)
        bounds = f", low={min(int(like.min()), high - 1)}, high={high}"
    return f"torch.testing.make_tensor({shape}, dtype={like.dtype}, device='{like.device}'{bounds})"
