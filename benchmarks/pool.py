"""Processes that work through a list, any of which may crash or hang."""

import multiprocessing
import os
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait

Task = Callable[[], Iterable[object]]
#: Makes the tasks, in each process anew, and so has to be picklable. A fork would do without that,
#: but importing parts of torch.compile starts CUDA, which does not survive one.
Start = Callable[[], Sequence[Task]]


@dataclass(frozen=True)
class Ended:
    """The last message of a task."""

    error: str = ""


class _Worker:
    def __init__(self, start: Start) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("spawn")
        self._process = context.Process(target=_serve, args=(theirs, start))
        self._process.start()
        theirs.close()
        self.task = -1
        self.heard = time.monotonic()

    def give(self, task: int) -> None:
        self.task, self.heard = task, time.monotonic()
        self.pipe.send(task)

    def receive(self) -> object:
        self.heard = time.monotonic()
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            return Ended(f"its process ended with the status {self._process.exitcode}")

    def stop(self) -> None:
        self._process.kill()


def _serve(pipe: Connection, start: Start) -> None:
    parent = os.getppid()
    try:
        tasks = start()
        while os.getppid() == parent:
            if pipe.poll(1):
                for message in tasks[pipe.recv()]():
                    pipe.send(message)
                pipe.send(Ended())
    except Exception:
        pipe.send(Ended(traceback.format_exc()))


def run_tasks(
    start: Start, count: int, jobs: int, seconds: float, patience: float
) -> Iterator[tuple[int, object]]:
    """What the tasks yield, as it comes, each with its task's position, for at most `seconds`.

    A process that fails is replaced, as it may have broken CUDA, and so is one that says nothing
    for `patience` seconds.
    """
    deadline = time.monotonic() + seconds
    pending = deque(range(count))
    workers: list[_Worker] = []
    try:
        while (pending or workers) and time.monotonic() < deadline:
            while pending and len(workers) < jobs:
                workers.append(_Worker(start))
                workers[-1].give(pending.popleft())
            ready = wait([worker.pipe for worker in workers], timeout=0.5)
            for worker in list(workers):
                if worker.pipe in ready:
                    message = worker.receive()
                elif time.monotonic() - worker.heard > patience:
                    message = Ended(f"there was no result after {patience:.0f} s")
                else:
                    continue
                yield worker.task, message
                if isinstance(message, Ended) and pending and not message.error:
                    worker.give(pending.popleft())
                elif isinstance(message, Ended):
                    worker.stop()
                    workers.remove(worker)
    finally:
        for worker in workers:
            worker.stop()
