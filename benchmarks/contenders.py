"""The compilers that are timed. Each makes, of a workload, a function of its inputs."""

import contextlib
import importlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any
from unittest import mock

import torch
from timer import Timer
from workload import Workload

from fissure import _C, Case, Explanation, FusionDefinition, Options
from fissure._backend import codegen
from fissure._backend.cases import make_case
from fissure._backend.compiled_fusion import CompiledFusion

Function = Callable[..., Any]

#: Eager PyTorch is timed with them, but is no compiler.
PEERS = ("compile", "tuned", "nvfuser")
CONTENDERS = ("fissure", "eager", *PEERS)


@contextlib.contextmanager
def fusions_run_by(kind: Callable[..., object]) -> Iterator[None]:
    """The graphs that the back end compiles meanwhile have this in place of CompiledFusion."""
    with mock.patch.object(codegen, "CompiledFusion", kind):
        yield


class Fissure:
    def __init__(
        self, workload: Workload, inputs: Sequence[Any], options: Options, device: str
    ) -> None:
        self._explainers: list[Callable[[], Explanation]] = []
        self.function: Function
        if workload.define:
            self._define(workload.define, inputs, not workload.symbolic, options)
        elif workload.case:
            self._load(workload.case, inputs, options, device)
        else:
            self._compile(workload, options)

    def explain(self) -> list[Explanation]:
        """Of each fusion that the first call ran."""
        return [explain() for explain in self._explainers]

    def _define(
        self, define: Function, inputs: Sequence[Any], static: bool, options: Options
    ) -> None:
        with FusionDefinition(options=options) as fd:
            for output in define(fd, *(fd.from_pytorch(x, static_sizes=static) for x in inputs)):
                fd.add_output(output)
        self.function = lambda *arguments: fd.execute(arguments)
        self._explainers.append(lambda: fd.explain(inputs))

    def _load(self, case: Case, inputs: Sequence[Any], options: Options, device: str) -> None:
        executable = _C.Executable(case._case.fusion, options._lower(), [])
        self.function = lambda *arguments: executable.execute(arguments, device)
        self._explainers.append(lambda: Explanation(*executable.explain(inputs, device)))

    def _compile(self, workload: Workload, options: Options) -> None:
        explainers = self._explainers

        class Explained(CompiledFusion):
            def _execute_first(self, arguments: list[Any]) -> list[torch.Tensor]:
                explain = self._executable.explain
                explainers.append(lambda: Explanation(*explain(arguments, self._device)))
                return super()._execute_first(arguments)

        self.function = _through_back_end(workload, Explained, options)


def _through_back_end(workload: Workload, kind: type[CompiledFusion], options: Options) -> Function:
    compiled = torch.compile(
        workload.function,
        backend="fissure",
        dynamic=False,
        options={"compiler": options},  # type: ignore[dict-item]
    )

    def call(*inputs: Any) -> Any:
        with fusions_run_by(kind):
            return compiled(*inputs)

    return call


def torch_compile(workload: Workload, tuned: bool, timer: Timer) -> Function:
    if timer.device != "cuda":  # The simulator is only for trying the benchmark out.
        return torch.compile(workload.function, backend="eager")
    _let_inductor_tune_alone(timer)
    mode = "max-autotune-no-cudagraphs" if tuned else None
    return torch.compile(workload.function, dynamic=workload.symbolic, mode=mode)


def _let_inductor_tune_alone(timer: Timer) -> None:
    """It would otherwise choose its kernels by timings that other processes have disturbed."""
    benchmarker = importlib.import_module("torch._inductor.runtime.benchmarking").benchmarker

    def benchmark(*arguments: Any, **keywords: Any) -> Any:
        with timer.alone():
            return type(benchmarker).benchmark(benchmarker, *arguments, **keywords)

    benchmarker.benchmark = benchmark


class _Declaring:
    """A FusionDefinition that declares each tensor as it really lies in memory.

    The back end's fusions take any strides, which Fissure learns from the call. nvFuser has to be
    told in advance.
    """

    def __init__(self, fd: Any, arguments: Sequence[Any], static: bool) -> None:
        self._fd = fd
        self._tensors = (x for x in arguments if isinstance(x, torch.Tensor))
        self._static = static

    def define_tensor(self, **_: object) -> Any:
        return self._fd.from_pytorch(next(self._tensors), static_sizes=self._static)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._fd, name)


def nvfuser(workload: Workload) -> Function:
    """nvFuser gets the fusions that Fissure's back end makes of the workload."""
    module = importlib.import_module("nvfuser_direct")

    class OnNvFuser(CompiledFusion):
        def _execute_first(self, arguments: list[Any]) -> list[torch.Tensor]:
            case: _C.Case = make_case("", self._fusion, self._options, None)._case
            scope = {"DataType": module.DataType, "FusionDefinition": module.FusionDefinition}
            exec(case.nvfuser_definition(), scope)
            with module.FusionDefinition() as fd:
                scope["nvfuser_fusion"](_Declaring(fd, arguments, static=True))
            execute: Callable[..., list[torch.Tensor]] = partial(fd.execute, device=self._device)
            self._execute = execute
            return execute(arguments)

    return _through_back_end(workload, OnNvFuser, Options())
