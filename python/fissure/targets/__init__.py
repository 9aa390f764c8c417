"""Pointing the fuzzer at another compiler: `fissure fuzz --target module:name`.

A target says what it supports and what it promises, and turns a program into a callable. The
generator keeps to the first, and the oracles ask no more than the second.
"""

import itertools
import linecache
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch

from fissure.errors import NotSupported

__all__ = ["Contract", "NotSupported", "Program", "Support", "Target"]

_module_numbers = itertools.count()


@dataclass(frozen=True, kw_only=True)
class Support:
    """Which cases to generate. Names are spelled as in case files."""

    ops: Sequence[str] = ()
    """The only ops to use, or none for all."""
    without_ops: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    """The only dtypes to use, or none for all."""
    without: Sequence[str] = ()
    """Traits to leave out, such as "updates" or "shared-storage"."""
    styles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each case gets one value for each key, as `Program.style`."""


@dataclass(frozen=True, kw_only=True)
class Contract:
    """What the target promises. The defaults are what the program's own PyTorch source does."""

    rounds_casts: bool = True
    keeps_subnormals: bool = True
    signs_zeros: bool = True
    extra_ulps: int = 1
    absolute_error: float = 0.0
    rounds_divisions: bool = False
    exact_remainders: bool = True
    defines_integer_edges: bool = False
    shares_views: bool = True
    shares_views_beside_updates: bool = False
    copies_updated_views: bool = True
    separates_results: bool = True
    checks_calls: bool = False


@dataclass(frozen=True, kw_only=True)
class Program:
    """One case's fusion, in the forms that a compiler may start from."""

    text: str
    """The case's file."""
    torch_source: str
    """Defines `fusion(*inputs)` in plain PyTorch, given `torch` and `device`."""
    nvfuser_source: str
    """Defines `nvfuser_fusion(fd)`, given `DataType`."""
    style: Mapping[str, str]
    device: str
    """Where the inputs will be: "cuda" or "cpu"."""

    def torch_function(self) -> Callable[..., list[torch.Tensor]]:
        """A function that applies the updates to its arguments and returns the outputs."""
        # Dynamo finds a function's globals by the name of its module, and remembers them.
        name = f"fissure_case_{next(_module_numbers)}"
        module = sys.modules[name] = types.ModuleType(name)
        vars(module).update(torch=torch, device=self.device)
        # Dynamo wraps a function without a source, which orders the graph's inputs unlike the
        # repro script's.
        lines = self.torch_source.splitlines(keepends=True)
        linecache.cache["<case>"] = (len(self.torch_source), None, lines, "<case>")
        exec(compile(self.torch_source, "<case>", "exec"), vars(module))
        function: Callable[..., list[torch.Tensor]] = module.fusion
        return function


class Target:
    """Subclass this, and pass the subclass as `--target module:name`."""

    support = Support()
    contract = Contract()
    remedies: Sequence[tuple[str, Mapping[str, str]]] = ()
    """Named changes of style that each leave out more of the compiler. The first under which a
    failing case passes names the layer at fault."""

    def compile(self, program: Program) -> Callable[..., Sequence[torch.Tensor]]:
        """Gives what to call with each call's tensors and numbers.

        Either may raise NotSupported, which is counted as a clean refusal. Any other exception
        is a finding.
        """
        raise NotImplementedError
