"""Timing calls on a GPU that several processes share."""

import contextlib
import fcntl
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

FLUSH_BYTES = 256 << 20  # Several times any L2 cache.
MOST_REPEATS, FEWEST_REPEATS = 21, 3
ENOUGH_SECONDS = 0.03  # A slow call is repeated less often.
CYCLES_PER_SECOND = 2e9  # No GPU's clock is much faster, so a sleep lasts at least as long.


def _not_through_a_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


class Timer:
    """Processes compile side by side, but one that times has the device to itself.

    That holds across runs of the benchmark too.
    """

    def __init__(self, device: str) -> None:
        self.device = device
        self._lock = Path(tempfile.gettempdir(), f"fissure-benchmark-{os.getuid()}-{device}.lock")
        self._holds_lock = False
        self._waited = 0.0

    def synchronize(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def sharing(self) -> contextlib.AbstractContextManager[None]:
        """For work on the device that would disturb another process's timing."""
        return self._holding(fcntl.LOCK_SH)

    def alone(self) -> contextlib.AbstractContextManager[None]:
        return self._holding(fcntl.LOCK_EX)

    @contextlib.contextmanager
    def _holding(self, mode: int) -> Iterator[None]:
        if self._holds_lock:
            yield
            return
        with open(self._lock, "a", opener=_not_through_a_link) as file:
            start = time.perf_counter()
            fcntl.flock(file, mode)
            self._waited += time.perf_counter() - start
            self._holds_lock = True
            try:
                yield
                self.synchronize()
            finally:
                self._holds_lock = False

    def seconds(self, call: Callable[[], object], repeats: int = 1) -> float:
        """On the host's clock, per call, without any wait for the device's lock."""
        self.synchronize()
        start = time.perf_counter() - self._waited
        for _ in range(repeats):
            call()
        self.synchronize()
        return (time.perf_counter() - self._waited - start) / repeats

    def microseconds(self, call: Callable[[], object]) -> float:
        """The median on the GPU's clock, with L2 flushed before each call."""
        if self.device != "cuda":
            return 1e6 * self.seconds(call)
        cache = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device=self.device)
        with self.alone():
            start = time.perf_counter()
            call()
            queueing = time.perf_counter() - start
            self.synchronize()
            affordable = int(ENOUGH_SECONDS / (time.perf_counter() - start))
            spans = [
                [torch.Event(enable_timing=True) for _ in range(2)]
                for _ in range(min(max(affordable, FEWEST_REPEATS), MOST_REPEATS))
            ]
            for before, after in spans:
                # The host queues the whole call while the GPU waits, so none of its time counts.
                torch.cuda._sleep(int((1e-4 + min(1.5 * queueing, 2e-3)) * CYCLES_PER_SECOND))
                cache.zero_()
                before.record()
                call()
                after.record()
        return 1e3 * statistics.median(before.elapsed_time(after) for before, after in spans)
