"""Checking and timing one workload, in the process that owns the GPU."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import torch
from workloads import WORKLOADS, Random, Shape

from fissure import FusionDefinition, Options

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
WARM_UPS, REPEATS = 5, 31
FLUSH_BYTES = 256 << 20  # Several times any L2 cache.
HEAD_START_CYCLES = 2_000_000  # About a millisecond.


@dataclass(frozen=True)
class Settings:
    device: str
    peers: bool
    compile_once: bool
    explain: bool
    options: Options


@dataclass(frozen=True)
class Job:
    workload: str
    dtype: str
    shape: Shape
    symbolic: bool

    def __str__(self) -> str:
        return f"{self.workload}/{self.dtype}/{'x'.join(map(str, self.shape))}"


@dataclass
class Measurement:
    """The dictionaries are by contender: "fissure", "compile" and "eager"."""

    moved_bytes: int = 0  # Each input read once, and each output written once.
    kernels: int = 0
    scratch_bytes: int = 0  # Fissure's peak beyond the inputs and outputs.
    microseconds: dict[str, float] = field(default_factory=dict)
    first_call_seconds: dict[str, float] = field(default_factory=dict)
    explanation: str = ""


def synchronize(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def seconds(call: Callable[[], object], device: str, repeats: int = 1) -> float:
    """On the host's clock, per call."""
    synchronize(device)
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    synchronize(device)
    return (time.perf_counter() - start) / repeats


def microseconds(call: Callable[[], object], device: str) -> float:
    """The median on the GPU's clock, with L2 flushed before each call."""
    if device != "cuda":
        return 1e6 * seconds(call, device)
    cache = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device=device)
    spans = [[torch.Event(enable_timing=True) for _ in range(2)] for _ in range(WARM_UPS + REPEATS)]
    for start, end in spans:
        # The host queues the whole call while the GPU waits, so none of its time counts.
        torch.cuda._sleep(HEAD_START_CYCLES)
        cache.zero_()
        start.record()
        call()
        end.record()
    synchronize(device)
    return 1e3 * statistics.median(start.elapsed_time(end) for start, end in spans[WARM_UPS:])


def torch_compile(
    function: Callable[..., object], dynamic: bool, device: str
) -> Callable[..., object]:
    # The simulator is only for trying the benchmark out, so nothing is generated beside it.
    return torch.compile(
        function, dynamic=dynamic, backend="inductor" if device == "cuda" else "eager"
    )


def copy_rate(device: str) -> tuple[str, float]:
    """The device's name, and the bytes that it reads plus writes in a microsecond."""
    source = torch.randn(1 << (28 if device == "cuda" else 16), device=device)
    rate = 2 * source.nbytes / microseconds(partial(torch.empty_like(source).copy_, source), device)
    return torch.cuda.get_device_name() if device == "cuda" else "simulator", rate


def cached_call(settings: Settings) -> dict[str, float]:
    """Microseconds per call of a tiny fusion. This also starts each compiler up."""
    inputs = [torch.randn(64, 64, device=settings.device, dtype=torch.bfloat16) for _ in range(2)]
    with FusionDefinition(options=settings.options) as fd:
        a, b = map(fd.from_pytorch, inputs)
        fd.add_output(fd.ops.cast(fd.ops.relu(a * b + 1.0), a.dtype()))
    calls: dict[str, Callable[[], object]] = {"fissure": partial(fd.execute, inputs)}
    if settings.peers:
        compiled = torch_compile(lambda a, b: torch.relu(a * b + 1), False, settings.device)
        calls["compile"] = partial(compiled, *inputs)
        calls["a single eager op"] = partial(torch.mul, *inputs)
    repeats = 2000 if settings.device == "cuda" else 1
    return {
        name: 1e6 * statistics.median(seconds(call, settings.device, repeats) for _ in range(5))
        for name, call in calls.items()
    }


def check(actual: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]) -> None:
    """Guards the timings against a wrong kernel. The fuzzer's bounds are the exact judge."""
    for result, reference in zip(actual, expected, strict=True):
        tolerance = max(2e-4, 2 * torch.finfo(reference.dtype).eps)
        typical = reference.abs().mean(dtype=torch.float32).item()
        torch.testing.assert_close(result, reference, rtol=tolerance, atol=tolerance * typical)


def measure(job: Job, settings: Settings, follows_sibling: bool) -> Measurement:
    """`follows_sibling`: the job before this one differed only in its shape."""
    workload, device = WORKLOADS[job.workload], settings.device

    def make_inputs() -> list[torch.Tensor]:
        torch.manual_seed(0)
        return workload.inputs(Random(device, DTYPES[job.dtype]), *job.shape)

    expected = workload.eager(*make_inputs())
    expected = expected if isinstance(expected, tuple) else (expected,)
    inputs = make_inputs()
    result = Measurement(moved_bytes=sum(x.nbytes for x in (*inputs, *expected)))
    fd = FusionDefinition(options=settings.options)
    outputs: list[torch.Tensor] = []

    def define_and_call() -> None:
        with fd:
            values = [fd.from_pytorch(x, static_sizes=not job.symbolic) for x in inputs]
            for output in workload.define(fd, job.shape, *values):
                fd.add_output(output)
        outputs.extend(fd.execute(inputs))

    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    result.first_call_seconds["fissure"] = seconds(define_and_call, device)
    if device == "cuda":
        result.scratch_bytes = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
    check(outputs, expected)
    explanation = fd.explain(inputs)
    result.kernels = len(explanation.kernels)
    result.explanation = str(explanation) if settings.explain else ""
    result.microseconds["fissure"] = microseconds(partial(fd.execute, inputs), device)

    if settings.peers:
        if not (settings.compile_once and follows_sibling):
            torch.compiler.reset()
        compiled = partial(torch_compile(workload.eager, job.symbolic, device), *inputs)
        result.first_call_seconds["compile"] = seconds(compiled, device)
        result.microseconds["compile"] = microseconds(compiled, device)
        result.microseconds["eager"] = microseconds(partial(workload.eager, *inputs), device)
    return result
