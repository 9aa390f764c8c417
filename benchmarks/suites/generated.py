"""Large fusions from the fuzzer's generator, as `fissure fuzz --slow` draws them."""

import itertools
import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from workload import Workload

from fissure import _C, Case, NotSupported, Options
from fissure._backend.builder import DTYPE_NAMES
from fissure.targets import Program
from fissure.targets.inductor import Inductor

_DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}

# The data repeats after so many elements, which spares the host from making gigabytes of it.
_PERIOD = 1_048_573


def _arguments(call: _C.Call, bases: Sequence[torch.Tensor]) -> list[Any]:
    return [bases[x[0]].as_strided(*x[1:]) if isinstance(x, tuple) else x for x in call.arguments]


def _inputs(case: _C.Case, device: str) -> list[Any]:
    def tensor_of(storage: _C.Storage) -> torch.Tensor:
        start = torch.empty(min(storage.elements, _PERIOD), dtype=_DTYPES[storage.dtype])
        storage.prefix(len(start)).fill(start.data_ptr())
        return start.to(device).repeat(-(-storage.elements // max(len(start), 1)))

    (call,) = case.calls
    return _arguments(call, [tensor_of(storage) for storage in call.storages])


def _cases(seed: int, tiny: bool) -> Iterator[_C.Case]:
    """With what torch.compile supports.

    In PyTorch, Fissure's random numbers take dozens of ops, and nothing can ask for a cut.
    """
    ops = [op.name for op in _C.ops() if op.name not in ("uniform", "cut")]
    without = list(Inductor.support.without)
    for index in itertools.count():
        if tiny:
            rare = ["invalid-calls", "compile-options", "tiny-devices"]
            settings = _C.GeneratorSettings(6, 1, 4, 64, ops, list(_DTYPES), without + rare)
            yield _C.generate(random.Random(f"{seed} {index}").randrange, settings)
        else:
            settings = _C.GeneratorSettings(12, 1, 6, 64, ops, list(_DTYPES), without)
            if case := _C.generate_large(seed, index, settings):
                yield case


def _has_kernels(case: _C.Case) -> bool:
    """Otherwise its results are views. Planning touches no memory."""
    (call,) = case.calls
    bases = [torch.empty(x.elements, dtype=_DTYPES[x.dtype]) for x in call.storages]
    executable = _C.Executable(case.fusion, Options()._lower(), [])
    return bool(executable.explain(_arguments(call, bases), "cpu")[1])


def _workloads(seed: int, device: str) -> Iterator[Workload]:
    for number, case in enumerate(filter(_has_kernels, _cases(seed, device != "cuda"))):
        try:
            source = case.torch_function()
        except NotSupported:
            continue
        program = Program(text="", torch_source=source, nvfuser_source="", style={}, device=device)
        yield Workload(
            f"generated/{seed}/{number}",
            program.torch_function(),
            partial(_inputs, case),
            case=Case._wrap(case),
            checked=False,
        )


def generated(seeds: Sequence[int], count: int, device: str) -> list[Workload]:
    return [x for seed in seeds for x in itertools.islice(_workloads(seed, device), count)]
