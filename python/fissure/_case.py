"""Cases, and judging them."""

import functools
import os
import sys
from collections.abc import Iterable
from typing import Any, Literal

import torch

from fissure import _C
from fissure._arguments import wrong_type
from fissure._options import as_names
from fissure.errors import UserError


class Case:
    """A fusion or a program, how to compile it, and its calls. `str` gives the text of its file."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise wrong_type("text", "a str", text)
        self._case = _C.Case.parse(text.encode(errors="surrogateescape"), "<text>")

    @classmethod
    def _wrap(cls, case: _C.Case) -> "Case":
        self = cls.__new__(cls)
        self._case = case
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Case":
        return cls._wrap(_C.Case.load(os.fsencode(path)))

    @property
    def op_count(self) -> int:
        return self._case.op_count()

    @property
    def call_count(self) -> int:
        return self._case.call_count()

    @property
    def features(self) -> set[str]:
        """What the case exercises, such as "op:sum", "dtype:bf16" and "layout:gaps"."""
        return self._case.features()

    def repro(
        self,
        format: Literal["python", "torch", "nvfuser"] = "python",
        *,
        plant: str | Iterable[str] = (),
    ) -> str:
        """A script, as `fissure repro` prints it."""
        if self._case.is_program():
            if format == "nvfuser":
                raise UserError("a program has no form in nvFuser")
            return self._case.torch_repro()
        if format == "python":
            return self._case.python_repro(list(as_names(plant, "plant")))
        if format == "torch":
            return self._case.torch_repro()
        if format == "nvfuser":
            return self._case.nvfuser_repro()
        raise UserError(f"format must be 'python', 'torch' or 'nvfuser', not {format!r}")

    def __str__(self) -> str:
        return self._case.text().decode(errors="surrogateescape")

    def __repr__(self) -> str:
        text = str(self)
        plain = text.isascii() and "\\" not in text and '"""' not in text
        return f'Case("""\n{text}""")' if plain else f"Case({text!r})"

    def __eq__(self, other: object) -> bool:
        return str(self) == str(other) if isinstance(other, Case) else NotImplemented

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Case, (str(self),)


@functools.cache
def _process_for(target: str, on_gpu: bool) -> _C.TargetProcess:
    return _C.TargetProcess(sys.executable, os.path.dirname(__file__), target, on_gpu)


def check(
    case: Case | os.PathLike[str] | str,
    *,
    device: Literal["auto", "cuda", "sim"] = "auto",
    plant: str | Iterable[str] = (),
    target: str = "fissure",
) -> None:
    """Judges a case, or the file of one, as `fissure replay` does.

    A fusion runs on Fissure in this process. A program, or any case on another target, runs in a
    process that is started at the first such check.

    Raises AssertionError, with what is wrong and a script that shows it, if the case fails.
    """
    devices = {"auto": None, "cuda": True, "sim": False}
    if device not in devices:
        raise UserError(f"device must be 'auto', 'cuda' or 'sim', not {device!r}")
    if not isinstance(case, Case):
        case = Case.load(case)
    faults = as_names(plant, "plant")
    if target != "fissure" or case._case.is_program():
        if faults:
            raise UserError("faults can be planted only for a fusion on the target fissure")
        on_gpu = device == "cuda" or (device == "auto" and torch.cuda.is_available())
        if failure := _process_for("backend" if target == "fissure" else target, on_gpu).check(
            case._case
        ):
            raise AssertionError(failure)
    elif failure := case._case.check(devices[device], list(faults)):
        raise AssertionError(f"{failure.rstrip()}\n\n{case.repro(plant=faults)}")
