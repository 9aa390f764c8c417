"""Checking and timing one workload under each contender."""

import contextlib
import gc
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import contenders
import torch
from timer import Timer
from workload import Workload

from fissure import FusionDefinition, Options


@dataclass(frozen=True)
class Settings:
    timer: Timer
    contenders: Sequence[str]
    explain: bool
    options: Options


@dataclass
class Measurement:
    contender: str
    error: str = ""
    moved_bytes: int = 0  # Each input read once, and each result written once.
    microseconds: float = 0
    first_call_seconds: float = 0
    # Of Fissure alone.
    kernels: int = 0
    scratch_bytes: int = 0  # The peak beyond the inputs and outputs.
    explanation: str = ""


def copy_rate(timer: Timer) -> tuple[str, float]:
    """The device's name, and the bytes that it reads plus writes in a microsecond."""
    on_gpu = timer.device == "cuda"
    source = torch.randn(1 << (28 if on_gpu else 16), device=timer.device)
    copy = partial(torch.empty_like(source).copy_, source)
    times = [timer.microseconds(copy) for _ in range(3)]  # The first finds the clocks low.
    return torch.cuda.get_device_name() if on_gpu else "simulator", 2 * source.nbytes / min(times)


def cached_call(settings: Settings) -> dict[str, float]:
    """Microseconds per call of a tiny fusion, on the host's clock."""
    timer = settings.timer
    inputs = [torch.randn(64, 64, device=timer.device, dtype=torch.bfloat16) for _ in range(2)]
    with FusionDefinition(options=settings.options) as fd:
        a, b = map(fd.from_pytorch, inputs)
        fd.add_output(fd.ops.cast(fd.ops.relu(a * b + 1.0), a.dtype()))
    calls: dict[str, Callable[[], object]] = {
        "fissure": partial(fd.execute, inputs),
        "one eager op": partial(torch.mul, *inputs),
    }
    if "compile" in settings.contenders:
        calls["compile"] = partial(contenders.torch_compile(_TINY, False, timer), *inputs)
    repeats = 2000 if timer.device == "cuda" else 1
    times = {}
    for name, call in calls.items():
        call()
        with timer.alone():
            times[name] = 1e6 * statistics.median(timer.seconds(call, repeats) for _ in range(5))
    return times


_TINY = Workload(
    "tiny",
    lambda a, b: torch.relu(a * b + 1),
    lambda device: [torch.randn(8, 8, device=device) for _ in range(2)],
)


def warm_up(settings: Settings) -> None:
    """Starting a compiler is no part of any workload's first call."""
    for contender in {"fissure", "compile"}.intersection(settings.contenders):
        inputs = _TINY.inputs(settings.timer.device)
        torch.compiler.reset()
        if contender == "fissure":
            contenders.Fissure(_TINY, inputs, settings.options, settings.timer.device).function(
                *inputs
            )
        else:
            contenders.torch_compile(_TINY, False, settings.timer)(*inputs)
    gc.freeze()


def _tensors(results: Any) -> list[torch.Tensor]:
    results = results if isinstance(results, list | tuple) else [results]
    return [x for x in results if isinstance(x, torch.Tensor)]


def _check(
    actual: Sequence[torch.Tensor], expected: Sequence[torch.Tensor], inputs: Sequence[Any]
) -> None:
    """Guards the timings against a wrong kernel. The fuzzer's bounds are the exact judge."""
    # Compilers round at other places than eager does, also on the way to a wider result.
    floats = (x for x in _tensors([*inputs, *expected]) if x.is_floating_point())
    tolerance = max([1e-3, *(3 * torch.finfo(x.dtype).eps for x in floats)])
    for position, (result, reference) in enumerate(zip(actual, expected, strict=True)):
        assert result.shape == reference.shape, f"result {position} has the shape {result.shape}"
        finite = reference.isfinite()
        result, reference = (x.float().where(finite, 0) for x in (result, reference))
        error, size = (result - reference).norm().item(), reference.norm().item()
        assert error <= tolerance * size, f"result {position} is off by {error:.3g} in {size:.3g}"


def _distinct_bytes(x: torch.Tensor) -> int:
    elements = torch.Size(
        n for n, stride in zip(x.shape, x.stride(), strict=True) if stride or not n
    )
    return min(elements.numel() * x.itemsize, x.untyped_storage().nbytes())


def _run_eagerly(workload: Workload, inputs: list[Any]) -> tuple[list[torch.Tensor], int]:
    """The results, and the bytes that they take to make."""
    tensors = _tensors(inputs)
    versions = [x._version for x in tensors]
    results = _tensors(workload.function(*inputs))
    given = {x.untyped_storage().data_ptr() for x in tensors}
    updated = [x for x, version in zip(tensors, versions, strict=True) if x._version != version]
    new = [y for y in results if y.untyped_storage().data_ptr() not in given]
    return results, sum(map(_distinct_bytes, [*tensors, *updated, *new]))


def _measure(
    workload: Workload, settings: Settings, expected: list[torch.Tensor], result: Measurement
) -> None:
    timer, contender = settings.timer, result.contender
    torch.compiler.reset()
    gc.collect()  # Compiled graphs keep the last contender's tensors in cycles.
    inputs = _inputs(workload, timer)
    fissure: contenders.Fissure | None = None
    function, outputs = workload.function, []

    def first_call() -> None:
        nonlocal fissure, function, outputs
        if contender == "fissure":
            fissure = contenders.Fissure(workload, inputs, settings.options, timer.device)
            function = fissure.function
        elif contender == "nvfuser":
            function = contenders.nvfuser(workload)
        else:
            function = contenders.torch_compile(workload, contender == "tuned", timer)
        outputs = _tensors(function(*inputs))

    if timer.device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    if contender != "eager":
        result.first_call_seconds = timer.seconds(first_call)
    if fissure:
        if timer.device == "cuda":
            result.scratch_bytes = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
        explanations = fissure.explain()
        result.kernels = sum(len(explanation.kernels) for explanation in explanations)
        result.explanation = "\n".join(map(str, explanations)) if settings.explain else ""
    if workload.checked and contender != "eager":
        with _room_for(inputs, timer):
            _check(outputs, expected, inputs)
    outputs.clear()
    result.microseconds = timer.microseconds(partial(function, *inputs))


@contextlib.contextmanager
def _room_for(inputs: Sequence[Any], timer: Timer) -> Iterator[None]:
    """Eager's intermediates take many times the inputs' memory, which not all can have at once."""
    is_large = sum(map(_distinct_bytes, _tensors(inputs))) > 200e6
    with timer.alone() if is_large else timer.sharing():
        yield
        torch.cuda.empty_cache()


def _inputs(workload: Workload, timer: Timer) -> list[Any]:
    torch.manual_seed(0)
    with timer.sharing():
        return workload.inputs(timer.device)


def measure(workload: Workload, settings: Settings) -> Iterator[Measurement]:
    """One for each contender. Raises if the device can't be used any more."""
    timer = settings.timer
    expected: list[torch.Tensor] = []
    if workload.case:
        moved_bytes = round(workload.case._case.traffic())
    else:
        inputs = _inputs(workload, timer)
        with _room_for(inputs, timer):
            expected, moved_bytes = _run_eagerly(workload, inputs)
            inputs.clear()
    for contender in settings.contenders:
        result = Measurement(contender, moved_bytes=moved_bytes)
        try:
            _measure(workload, settings, expected, result)
        except Exception as error:
            result.error = f"{type(error).__name__}: {error}"
        yield result
        timer.synchronize()
        torch.cuda.empty_cache()
