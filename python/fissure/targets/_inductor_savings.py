"""Costs of torch.compile that a fuzzer can shed without a change in what is compiled."""

import functools
import os
import shutil
import tempfile
from typing import Any

import sympy
import torch._dynamo.config
import torch._dynamo.guards

_REMEMBERED_EXPRESSIONS = 1 << 16


def apply() -> None:
    torch._dynamo.config.run_gc_after_compile = False
    # Dynamo flushes the CPU's caches to time each graph's guards, only to log that.
    vars(torch._dynamo.guards)["profile_guard_manager"] = lambda *_: 0.0
    _remember_simplifications()
    _link_with_lld()


def _remember_simplifications() -> None:
    """The C++ back end simplifies each index anew for every loop around it."""
    simplify = sympy.simplify
    remembering = functools.lru_cache(_REMEMBERED_EXPRESSIONS, typed=True)(simplify)

    def remembered(expression: Any, *more: Any, **options: Any) -> Any:
        if more or options or not isinstance(expression, sympy.Expr):
            return simplify(expression, *more, **options)
        return remembering(expression)

    sympy.simplify = remembered


def _link_with_lld() -> None:
    """GNU ld is slow to link against libtorch."""
    if (lld := shutil.which("ld.lld")) and "COMPILER_PATH" not in os.environ:
        folder = os.environ["COMPILER_PATH"] = tempfile.mkdtemp(dir=os.getenv("FISSURE_SCRATCH"))
        os.symlink(lld, os.path.join(folder, "ld"))
