"""Runs a script with a recorder in the place of torch.compile, and gives its cases."""

import contextlib
import functools
import sys
import traceback
import types
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import torch._dynamo.config
import torch._functorch.config
import torch._inductor.config
from torch.utils._pytree import tree_map_only

from fissure._importer.destination import HEADING
from fissure._importer.pytorch import cpu
from fissure._importer.pytorch.case_text import case_text, outline
from fissure._importer.pytorch.trace import Call, Trace, tensors_in
from fissure.errors import UserError

# A training loop makes the same call again and again.
_MOST_CALLS = 8

_CONFIGS: dict[str, Any] = {
    "dynamo": torch._dynamo.config,
    "functorch": torch._functorch.config,
    "inductor": torch._inductor.config,
}


def _flags() -> dict[str, object]:
    return {
        f"{layer}.{key}": value
        for layer, config in _CONFIGS.items()
        for key, value in config.get_config_copy().items()
        if isinstance(value, int | float)
    }


class _CompiledModule(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self._orig_mod, self.forward = module, call

    def __getattr__(self, name: str) -> Any:
        module = self._modules["_orig_mod"]
        return module if name == "_orig_mod" else getattr(module, name)


class _Function:
    """What the script has passed to torch.compile, and its calls."""

    def __init__(self, styles: dict[str, str]) -> None:
        self.styles = styles
        self.calls: dict[object, list[Call]] = defaultdict(list)


class _Session:
    def __init__(self) -> None:
        self._usual_flags = _flags()
        self.functions: list[_Function] = []
        self._is_tracing = False

    def compile(self, model: Any = None, **options: Any) -> Any:
        if model is None:
            return functools.partial(self.compile, **options)
        if options.get("disable"):
            return model
        styles = {
            f"inductor.{k}": str(v)
            for k, v in (options.get("options") or {}).items()
            if isinstance(v, int | float)
        }
        styles |= {
            key: options[key] for key in ("backend", "mode") if isinstance(options.get(key), str)
        }
        if options.get("dynamic") is not None:
            styles["shapes"] = "dynamic" if options["dynamic"] else "static"
        self.functions.append(function := _Function(styles))

        def call(*args: Any, **kwargs: Any) -> Any:
            return self.trace(function, model, args, kwargs)

        return (
            _CompiledModule(model, call)
            if isinstance(model, torch.nn.Module)
            else functools.wraps(model)(call)
        )

    def export(self, model: Any, args: Any, kwargs: Any = None, **_: Any) -> Any:
        self.functions.append(function := _Function({"export": "export"}))
        self.trace(function, model, args, kwargs or {})
        exported = mock.Mock(module=lambda **_: model, styles=function.styles)
        exported.run_decompositions.return_value = exported
        return exported

    @staticmethod
    def package(exported: Any, *_: Any, **__: Any) -> Any:
        exported.styles["export"] = "aoti"
        return exported

    def trace(self, function: _Function, model: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
        if self._is_tracing or sum(map(len, function.calls.values())) >= _MOST_CALLS:
            return model(*args, **kwargs)
        given = tensors_in((args, kwargs))
        if any(getattr(x, "_dynamo_dynamic_indices", None) for x in given):
            function.styles["shapes"] = "dynamic"
        function.styles |= {k: str(v) for k, v in _flags().items() if self._usual_flags.get(k) != v}
        trace = Trace(keeps_sizes_open=function.styles.get("shapes") == "dynamic")
        for x in given:
            trace.variable(x)
        with mock.patch.object(self, "_is_tracing", True), trace:
            result = model(*args, **kwargs)
        call = trace.call
        call.outputs = [trace.variable(y) for y in tensors_in(result)]
        function.calls[outline(call)].append(call)

        # Through a view of its own, an output's hook sees only the gradient that the script gives.
        def watched(y: torch.Tensor) -> torch.Tensor:
            if not y.requires_grad or not torch.is_grad_enabled():
                return y
            name, view = trace.variable(y), y.view_as(y)
            view.register_hook(
                lambda gradient: call.gradients.update({name: gradient.detach().clone()})
            )
            return view

        return tree_map_only(torch.Tensor, watched, result)

    @contextlib.contextmanager
    def patched(self) -> Iterator[None]:
        with (
            mock.patch.object(torch, "compile", self.compile),
            mock.patch.object(torch.export, "export", self.export),
            mock.patch.multiple(
                torch._inductor,
                aoti_compile_and_package=self.package,
                aoti_load_package=lambda exported, *_, **__: exported.module(),
            ),
            cpu.in_place_of_the_gpu(),
        ):
            yield


def _run_script(location: Path, passages: Sequence[str]) -> None:
    """An exception ends only its own passage. The first is raised in the end."""
    module = types.ModuleType("__main__")
    # A pasted report often leaves out its imports.
    vars(module).update(__file__=str(location), torch=torch, nn=torch.nn, F=torch.nn.functional)
    sys.modules["__main__"] = module
    errors = []
    with (
        mock.patch.multiple(sys, argv=[str(location)], path=[str(location.parent), *sys.path]),
        contextlib.redirect_stdout(sys.stderr),
    ):
        for passage in passages:
            try:
                exec(compile(passage, str(location), "exec", dont_inherit=True), vars(module))
            except Exception as error:
                errors.append(error)
    if errors:
        raise errors[0]


def _run_exported(location: Path) -> None:
    exported = torch.export.load(location)
    if exported.example_inputs is None:
        raise UserError("it was saved without example inputs")
    args, kwargs = exported.example_inputs
    torch.compile(exported.module(), dynamic=bool(exported.range_constraints) or None)(
        *args, **kwargs
    )


def record(script: Path, location: Path, passages: Sequence[str] | None) -> list[bytes]:
    """A case for each function that is compiled and called. Without passages, it is a .pt2 file."""
    session = _Session()
    problem = "it calls nothing that it has passed to torch.compile"
    torch.manual_seed(0)
    try:
        with session.patched():
            _run_exported(location) if passages is None else _run_script(location, passages)
    except UserError as error:
        raise UserError(f"{script}: {error}") from None
    except SystemExit:
        pass
    except Exception as error:
        # A bug report ends in an assertion, which eager may not keep either.
        lines = [
            f.lineno
            for f in traceback.extract_tb(error.__traceback__)
            if f.filename == str(location)
        ]
        problem = f"{f'line {lines[-1]}' if lines else 'it'} raised {type(error).__name__}: {error}"
        if any(function.calls for function in session.functions):
            print(f"{script}: {problem}; the calls before that are recorded", file=sys.stderr)
    heading = f"{HEADING.decode()}{script.name}."
    texts = []
    for function in session.functions:
        for calls in function.calls.values():
            if any(call.has_own_backward and call.gradients for call in calls):
                raise UserError(
                    f"{script}: a case can't hold the backward pass of an autograd.Function"
                )
            texts.append(case_text(calls, function.styles, heading).encode(errors="replace"))
    if not texts:
        raise UserError(f"{script}: {problem}")
    return list(dict.fromkeys(texts))
