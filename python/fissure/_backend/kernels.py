"""Compiling kernels on other threads, while torch goes on tracing and the first step starts."""

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait

from fissure import _C
from fissure._backend.cases import Call

# NVRTC takes a lock for part of its work, so more threads gain nothing.
_POOL = ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 16), thread_name_prefix="fissure")
_LOCK = threading.Lock()
_LOADING: dict[tuple[str, int], Future[None]] = {}


def _load(kernel: _C.Kernel, device: int) -> Future[None]:
    """Many fusions have a kernel in common, and only the first of them compiles it."""
    key = kernel.name, device
    with _LOCK:
        if (future := _LOADING.get(key)) is None:
            future = _LOADING[key] = _POOL.submit(kernel.load, device)
            future.add_done_callback(lambda _: _LOADING.pop(key))
    return future


class Preloading:
    """Puts the kernels that a call will need into the cache of this process.

    A failure is dropped here, since the call itself meets it again, and reports it.
    """

    def __init__(self, fusion: _C.Fusion, options: _C.Options, call: Call, device: int) -> None:
        def plan() -> list[Future[None]]:
            kernels = _C.plan_kernels(fusion, options, call.arguments, device)
            return [_load(kernel, device) for kernel in kernels]

        self._planned = _POOL.submit(plan)

    def wait(self) -> None:
        if self._planned.exception() is None:
            wait(self._planned.result())
