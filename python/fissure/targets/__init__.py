"""Pointing the fuzzer at another compiler: `fissure fuzz --target module:name`.

A target says what it supports and what it promises, and turns a program into a callable. The
generator keeps to the first, and the oracles ask no more than the second.

This package runs under the target's own interpreter. It imports nothing else of Fissure but its
errors, and no torch unless the target works with torch's tensors.
"""

import itertools
import linecache
import sys
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from fissure.errors import NotSupported

__all__ = ["Contract", "NotSupported", "Program", "Support", "Target"]

_module_numbers = itertools.count()

Call = Callable[..., Sequence[Any]]
"""Takes one call's tensors and numbers, applies the updates, and gives the outputs."""
BatchCall = Callable[[Mapping[int, Sequence[Any]]], Mapping[int, Sequence[Any] | None]]
"""Takes the inputs of several programs by position, and gives the outputs of at least one.

None in place of outputs sends that program off to go alone.
"""


@dataclass(frozen=True, kw_only=True)
class Support:
    """Which cases to generate. Names are spelled as in case files."""

    ops: Sequence[str] = ()
    """The only ops to use, or none for all that version 1 of the case format has."""
    without_ops: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    """The only dtypes to use, or none for all that version 1 of the case format has."""
    without: Sequence[str] = ()
    """Traits to leave out, such as "updates" or "shared-storage"."""
    styles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each case gets one value for each key, as `Program.style`."""
    languages: Sequence[str] = ()
    """One or both of "fusion" and "program". With none, it gets programs only on request."""
    program_styles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """As `styles`, for programs. An empty value leaves its key out."""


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
    materializes_outputs: bool = True
    keeps_order: bool = True
    keeps_strides: bool = True


@dataclass(frozen=True, kw_only=True)
class Program:
    """One case's fusion or program, in the forms that a compiler may start from.

    A form that can't express the case is empty.
    """

    text: str
    """The case's file."""
    torch_source: str
    """Defines the function `function_name` in plain PyTorch, given `torch` and `device`."""
    nvfuser_source: str
    """Defines `nvfuser_fusion(fd)`, given `DataType`."""
    jax_source: str = ""
    """Defines `fusion`, and `call(*inputs)`, which runs it under `jax.jit` on NumPy arrays, given
    `jax`, `jnp` and `np`."""
    style: Mapping[str, str]
    device: str
    """Where the inputs will be: "cuda" or "cpu"."""
    language: str = "fusion"
    """Or "program", which has a form only in PyTorch."""

    @property
    def function_name(self) -> str:
        return "f" if self.language == "program" else "fusion"

    def torch_function(self) -> Callable[..., list[Any]]:
        """A function that applies the updates to its arguments and returns the outputs."""
        import torch

        if not self.torch_source:
            raise NotSupported("the case has no form in PyTorch")
        module = self.run(self.torch_source, torch=torch)
        function: Callable[..., list[Any]] = getattr(module, self.function_name)
        return function

    def run(self, source: str, **names: object) -> types.ModuleType:
        """Runs source code as a new module, which starts with `device` and these names."""
        # Dynamo finds a function's globals by the name of its module, and remembers them.
        name = f"fissure_case_{next(_module_numbers)}"
        module = sys.modules[name] = types.ModuleType(name)
        vars(module).update(names, device=self.device)
        # Dynamo wraps a function without a source, which orders the graph's inputs unlike the
        # repro script's.
        file = f"<{name}>"
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        exec(compile(source, file, "exec"), vars(module))
        return module


class Target:
    """Subclass this, and pass the subclass as `--target module:name`."""

    name = ""
    """What its users call the compiler, for the title of a report."""
    support = Support()
    contract = Contract()
    remedies: Sequence[tuple[str, Mapping[str, str]]] = ()
    """Named changes of style that each leave out more of the compiler. The first under which a
    failing case passes names the layer at fault."""
    baseline: Mapping[str, str] = types.MappingProxyType({})
    """For a part of another compiler: the change of style that leaves the target's own code out.
    A call that fails the same way under it is declined."""
    arrays = "torch"
    """Whose tensors it takes and gives: "torch" or "numpy"."""
    packages: Sequence[str] = ()
    """Modules whose versions the reports record, the one under test first."""
    timeout = 300.0
    """The seconds after which a small case hangs, unless `--timeout` is given."""
    batch_size = 1
    """The most programs for one `compile_batch`."""

    @classmethod
    def warm_up(cls, device: str) -> None:
        """Runs once, in the process from which all workers are forked.

        It should import and fill caches, and must start no thread and not use the GPU.
        """

    def compile(self, program: Program) -> Call:
        """Gives what to call with each call's tensors and numbers.

        Either may raise NotSupported, which is counted as a clean refusal. Any other exception
        is a finding.
        """
        raise NotImplementedError

    def contract_for(self, program: Program) -> Contract:
        """What it promises for a case of the language "program", whose styles may matter."""
        return self.contract

    def batch_key(self, program: Program) -> object:
        """Programs with equal keys may be compiled together. One with None goes alone."""
        return ()

    def compile_batch(self, programs: Sequence[Program]) -> BatchCall:
        """Compiles programs together, where that is cheaper than one by one.

        After any exception the batch is split, and a wrong result is confirmed alone.
        """
        raise NotImplementedError

    def switches(self) -> Mapping[str, AbstractContextManager[object]]:
        """Passes that can be left out, each as a new context within which it is.

        A finding names the first at which it passes, with that one and all before it left out. So
        those that change the least come first.
        """
        return {}

    def rules(self) -> Iterable[Callable[..., Any]]:
        """The compiler's Python functions that each translate one op, such as its lowerings.

        A finding names those that its case goes through.
        """
        return ()

    def place_of(self, error: BaseException) -> str | None:
        """Where the compiler raised this, if its message tells more than its Python stack."""
        return None

    def repro(self, program: Program) -> str | None:
        """Source that defines `call` as `compile` would give it, given `device`.

        By default, and for a subclass that does not define this anew, a repro imports the target.
        """
        return None
