"""What a pasted script takes for granted: its imports, pytest, and nvFuser's test harness."""

import contextlib
import importlib
import math
import pkgutil
import types
import unittest
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from fissure import pytorch_utils

_USUAL_IMPORTS = {
    "torch": "torch",
    "nvfuser": "nvfuser",
    "nvfuser_direct": "nvfuser_direct",
    "pytest": "pytest",
    "np": "numpy",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "make_tensor": "torch.testing:make_tensor",
    "partial": "functools:partial",
    "deepcopy": "copy:deepcopy",
    **{name: name for name in ("math", "itertools", "functools", "random", "time", "os", "sys")},
    **{name: name for name in ("copy", "unittest", "re", "operator", "contextlib")},
}
_FROM_NVFUSER = (
    *("FusionDefinition", "DataType", "FusionCache", "Fusion", "Tensor", "TensorView"),
    *("compute_contiguity", "compute_tensor_descriptor"),
)


def _ignore(*_args: Any, **_kwargs: Any) -> None:
    pass


def _expect_an_error(*_args: Any, **_kwargs: Any) -> contextlib.suppress:
    return contextlib.suppress(Exception)


def _harness(dialect: str) -> type:
    class NVFuserTest(unittest.TestCase):
        """Runs fusions and checks nothing: only the calls are wanted."""

        assertEqual = _ignore

        def exec_nvfuser(
            self, define: Callable[[Any], object], inputs: Sequence[Any], **_options: Any
        ) -> tuple[list[Any], Any]:
            with importlib.import_module(dialect).FusionDefinition() as fd:
                define(fd)
            return fd.execute(inputs), fd

    return NVFuserTest


def meaning_of(name: str, dialect: str) -> Any:
    """What the name stands for in a script that does not say, or None."""
    if name in _USUAL_IMPORTS:
        return pkgutil.resolve_name(_USUAL_IMPORTS[name])
    if name in _FROM_NVFUSER:
        return getattr(importlib.import_module(dialect), name, None)
    if name in pytorch_utils.__all__:
        return getattr(pytorch_utils, name)
    if name in ("NVFuserTest", "TestCase"):
        return _harness(dialect)
    if name in ("self", "nvfuser_direct_test"):
        return _harness(dialect)()
    if name.startswith(("is_pre_", "skip_if_", "run_tests")):
        return _ignore  # The GPU is new and large enough, and the importer calls the tests.
    # Early releases printed infinities and NaN as these words.
    return {"inf": math.inf, "nan": math.nan, "device": "cuda"}.get(name)


class _Marks:
    """Parameters are noted on the test, and no other mark has an effect."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return _decorator

    @staticmethod
    def parametrize(names: str | Sequence[str], values: Iterable[Any], **_options: Any) -> Any:
        keys = names.replace(",", " ").split() if isinstance(names, str) else names
        rows = [dict(zip(keys, [row] if len(keys) == 1 else row, strict=True)) for row in values]

        def mark(test: Any) -> Any:
            test.parameters = [*parameters_of(test), rows]
            return test

        return mark


def parameters_of(test: Any) -> list[list[dict[str, Any]]]:
    """The rows of each `parametrize` on a test."""
    return getattr(test, "parameters", [])


def _decorator(*args: Any, **_kwargs: Any) -> Any:
    """Changes nothing, with arguments or without."""
    return args[0] if len(args) == 1 and callable(args[0]) else _decorator


def modules() -> dict[str, Any]:
    """For sys.modules. pytest need not be installed, and no test is to be skipped."""
    pytest = types.ModuleType("pytest")
    vars(pytest).update(
        mark=_Marks(),
        fixture=_decorator,
        param=lambda *values, **_options: values[0] if len(values) == 1 else values,
        raises=_expect_an_error,
        skip=_ignore,
        main=_ignore,
        importorskip=lambda name, **_options: importlib.import_module(name),
    )
    # Until 2023, nvFuser was a part of torch.
    early = types.ModuleType("torch._C._nvfuser")
    vars(early)["__getattr__"] = _early_name
    return {"pytest": pytest, early.__name__: early}


def _early_name(name: str) -> Any:
    if name not in _FROM_NVFUSER:
        raise AttributeError(name)
    return getattr(importlib.import_module("nvfuser"), name)
