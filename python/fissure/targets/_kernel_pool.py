"""Builds the C++ kernels of many Inductor graphs in one run of the host compiler.

Most of a small kernel's build goes into the templates of PyTorch's headers, which g++ instantiates
anew in each run, precompiled or not. So a graph gets a stand-in for each kernel, and calling one
raises `Unbuilt`. Dynamo has kept the graph by then, and the call can be repeated after `build`.
Inductor still writes the source and its bindings, and chooses the compiler and its flags.
"""

import contextlib
import functools
import importlib.util
import re
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any
from unittest import mock

from torch._inductor.codecache import CppPythonBindingsCodeCache, PyCodeCache

_INCLUDE = re.compile(r"^#include <.*>$", re.MULTILINE)


class Unbuilt(BaseException):
    """It passes the handlers on its way, which would take an Exception for a failure."""


class KernelPool:
    def __init__(self) -> None:
        self._load_async = CppPythonBindingsCodeCache.load_async
        self._built: dict[str, ModuleType | Exception] = {}
        self._wanted: list[str] = []

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        """Kernels that Inductor asks for meanwhile are left to `build`."""
        usual = CppPythonBindingsCodeCache.load_async.__func__  # type: ignore[attr-defined]

        def load_async(cls: Any, /, source: str, device: str = "cpu", **options: Any) -> Any:
            if cls is not CppPythonBindingsCodeCache or device != "cpu" or any(options.values()):
                return usual(cls, source, device, **options)
            if source not in self._built and source not in self._wanted:
                self._wanted.append(source)
            stand_in = ModuleType("kernel")
            vars(stand_in)["kernel"] = functools.partial(self._run, source)
            return lambda: stand_in

        try:
            with mock.patch.object(
                CppPythonBindingsCodeCache, "load_async", classmethod(load_async)
            ):
                yield
        finally:
            PyCodeCache.cache_clear()  # A later compilation must not get these stand-ins.

    def build(self) -> None:
        """A kernel that does not compile will raise its error when it is called."""
        wanted, self._wanted = self._wanted, []
        if wanted:
            self._build(wanted)

    def _build(self, sources: Sequence[str]) -> None:
        try:
            modules = _load_all(self._load_async, sources)
            self._built.update(zip(sources, modules, strict=True))
        except Exception as error:
            if len(sources) == 1:
                self._built[sources[0]] = error
                return
            for part in _split(sources, str(error)):
                self._build(part)

    def _run(self, source: str, *arguments: object) -> object:
        built = self._built.get(source)
        if built is None:
            raise Unbuilt
        if isinstance(built, Exception):
            raise built
        return built.kernel(*arguments)


def _name(position: int) -> str:
    """Inductor loads the first itself, by its usual name."""
    return f"kernel_{position}" if position else "kernel"


def _joined(sources: Sequence[str]) -> str:
    includes = dict.fromkeys(line for source in sources for line in _INCLUDE.findall(source))
    lines = ["#define PY_SSIZE_T_CLEAN", *includes]
    for position, source in enumerate(sources):
        lines += [
            f"#define kernel {_name(position)}",
            f"#define PyInit_kernel PyInit_{_name(position)}",
            f"namespace pooled_{position} {{",
            f'#line 1 "pooled-{position}.cpp"',
            _INCLUDE.sub("", source),
            "}",
            "#undef kernel",
            "#undef PyInit_kernel",
        ]
    return "\n".join(lines)


def _load_all(load_async: Callable[..., Any], sources: Sequence[str]) -> list[ModuleType]:
    modules = [load_async(_joined(sources))()]
    for position in range(1, len(sources)):
        spec = importlib.util.spec_from_file_location(_name(position), modules[0].__file__)
        assert spec
        modules.append(importlib.util.module_from_spec(spec))
    return modules


def _split(sources: Sequence[str], diagnostics: str) -> Sequence[Sequence[str]]:
    """Sets apart the kernels in which the compiler has met an error, or else gives halves."""
    pattern = r"^pooled-(\d+)\.cpp:[\d:]+ +(?:error|required from here)"
    blamed = {sources[int(i)] for i in re.findall(pattern, diagnostics, re.MULTILINE)}
    if not blamed:
        return [sources[: len(sources) // 2], sources[len(sources) // 2 :]]
    rest = [source for source in sources if source not in blamed]
    return [[source] for source in blamed] + ([rest] if rest else [])
