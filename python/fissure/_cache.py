"""Compiled fusions, and a cache of them."""

import collections
import threading
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import torch

from fissure import _C
from fissure._arguments import as_int, wrong_type
from fissure._graph import Fusion
from fissure.errors import UserError

Device: TypeAlias = torch.device | str | int | None
Inputs: TypeAlias = Sequence[Any]


class _HostResultExecutable(_C.Executable):
    """For a fusion with an output that is computed from CPU scalar tensors alone.

    nvFuser has no device for that. Fissure has one in its simulator, but a call must show that it
    means to run there.
    """

    def execute(self, inputs: Inputs, device: Device = None) -> list[torch.Tensor]:
        on_simulator = str(device) == "cpu" or any(
            isinstance(x, torch.Tensor) and x.is_cpu and x.ndim > 0 for x in inputs
        )
        if not on_simulator:
            raise UserError(
                "an output is computed from CPU scalar tensors alone; "
                "pass device='cpu' to run on the simulator"
            )
        return super().execute(inputs, device)


def make_executable(fusion: Fusion) -> _C.Executable:
    graph, size_checks = fusion.lower()
    host_result = any(value._on_host and not fusion.is_input(value) for value, _ in fusion.outputs)
    kind = _HostResultExecutable if host_result and fusion.strict else _C.Executable
    return kind(graph, fusion.settings.options._lower(), size_checks, fusion.seed_position)


class FusionExecutorCache:
    """A finished fusion with the plans and kernels of its calls so far. Threads may share it."""

    def __init__(self, fusion: Fusion) -> None:
        if not isinstance(fusion, Fusion):
            raise wrong_type("fusion", "the `fusion` of a FusionDefinition", fusion)
        self._fusion = fusion
        self._executable = make_executable(fusion)
        self.execute = self._executable.execute

    def fusion(self) -> Fusion:
        return self._fusion

    def get_cuda_kernel(self, inputs: Inputs, device: Device = None) -> str:
        return "\n".join(self._executable.explain(inputs, device)[1])


class LRUCache:
    """Gives definitions that were written alike one FusionExecutorCache.

    Assign the result of `cache_compile(fd.fusion)` to `fd.fec`.
    """

    def __init__(self, max_fusions: int = 16384) -> None:
        self._capacity = as_int(max_fusions, "max_fusions")
        if self._capacity < 1:
            raise UserError(f"max_fusions must be positive, not {max_fusions}")
        self._entries: collections.OrderedDict[Hashable, FusionExecutorCache]
        self._entries = collections.OrderedDict()
        self._lookups = self._hits = 0
        self._lock = threading.Lock()

    def cache_compile(self, fusion: Fusion) -> FusionExecutorCache:
        if not isinstance(fusion, Fusion):
            raise wrong_type("fusion", "the `fusion` of a FusionDefinition", fusion)
        key = fusion.key()
        with self._lock:
            self._lookups += 1
            if key in self._entries:
                self._hits += 1
                self._entries.move_to_end(key)
            else:
                self._entries[key] = FusionExecutorCache(fusion)
                if len(self._entries) > self._capacity:
                    self._entries.popitem(last=False)
            return self._entries[key]

    def num_fusions(self) -> int:
        return len(self._entries)

    def stats(self) -> str:
        return (
            f"{len(self._entries)} of at most {self._capacity} fusions; "
            f"{self._hits} hits in {self._lookups} lookups"
        )
