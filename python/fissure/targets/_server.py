"""Imports a target once, and forks a worker for each request of fuzz/process/fork_server.cpp."""

import contextlib
import gc
import importlib
import os
import resource
import selectors
import shutil
import signal
import socket
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from fissure.targets import _worker
from fissure.targets._channel import Channel

# Where compilers keep what they have compiled. Random cases are never needed again.
_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")


@dataclass
class _Child:
    status: socket.socket
    scratch: str


def _keep_caches_in(folder: str) -> None:
    for name in _CACHES:
        os.environ[name] = os.path.join(folder, name.lower())
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)


def _warm_up_folder(scratch: str) -> str:
    """What a warm-up compiles is the same each time, and worth keeping beside Fissure's kernels."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("FISSURE_CACHE_DIR", os.path.join(caches, "fissure"))
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    return os.path.join(folder, "warm-up") if os.access(folder, os.W_OK) else scratch


def _warm_up(name: str, device: str) -> None:
    try:
        found = _worker.find(name)
        importlib.import_module(found.arrays)
        found.warm_up(device)
    except Exception as error:
        sys.exit(_worker.why_unusable(error))
    if len(os.listdir("/proc/self/task")) > 1:
        # Threads, which CUDA starts too, don't survive a fork. So each worker imports the target.
        libraries = [library for library in ("torch", "numpy") if library in sys.modules]
        os.execv(sys.executable, [sys.executable, *sys.argv, "os", *libraries])


def _become_worker(request: bytes, descriptors: Sequence[int], scratch: str) -> Channel:
    connection, status, output = descriptors
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.close(status)
    _keep_caches_in(scratch)
    os.environ["TMPDIR"] = tempfile.tempdir = scratch
    if request.startswith(b"=") and os.environb.get(b"CUDA_VISIBLE_DEVICES") != b"":
        os.environb[b"CUDA_VISIBLE_DEVICES"] = request[1:]
    os.set_inheritable(connection, False)
    return Channel(socket.socket(fileno=connection))


def _with_room_for_frames(work: Callable[[Channel], None], channel: Channel) -> None:
    """CPython maps 16 KiB for frames whenever a call needs more, and unmaps them on its return.

    A compiler's deep calls cross such a boundary all the time, which took an eighth of Dynamo's
    and Inductor's time. A frame of just over 1 MiB gets 2 MiB, and leaves the rest to its callees.
    """

    def roomy() -> None:
        work(channel)

    roomy.__code__ = roomy.__code__.replace(co_stacksize=1 << 17)
    roomy()


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


class _Server:
    def __init__(self, control: int, scratch: str, work: Callable[[Channel], None]) -> None:
        self._scratch, self._serve = scratch, work
        self._control = socket.socket(fileno=control)
        self._control.set_inheritable(False)
        self._children: dict[int, _Child] = {}
        self._signals, self._wakeup = socket.socketpair()
        self._wakeup.setblocking(False)
        signal.set_wakeup_fd(self._wakeup.fileno())
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        self._selector = selectors.PollSelector()
        self._selector.register(self._control, selectors.EVENT_READ)
        self._selector.register(self._signals, selectors.EVENT_READ)

    def run(self) -> None:
        while True:
            key, _ = self._selector.select()[0]
            if key.fileobj is self._signals:
                self._signals.recv(4096)
                self._report_deaths()
            elif key.fileobj is self._control:
                request, descriptors, _, _ = socket.recv_fds(self._control, 1 << 16, 3)
                if not request:
                    return
                self._fork(request, descriptors)
            else:  # Whoever asked for this worker has let go of it, or has died.
                self._selector.unregister(key.fileobj)
                _kill_group(key.data)

    def _fork(self, request: bytes, descriptors: Sequence[int]) -> None:
        scratch = tempfile.mkdtemp(dir=self._scratch)
        sys.stdout.flush()
        pid = os.fork()
        if pid == 0:
            self._work(request, descriptors, scratch)
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        connection, status, output = descriptors
        os.close(connection)
        os.close(output)
        child = self._children[pid] = _Child(socket.socket(fileno=status), scratch)
        self._selector.register(child.status, selectors.EVENT_READ, pid)

    def _work(self, request: bytes, descriptors: Sequence[int], scratch: str) -> NoReturn:
        status = 1
        try:
            channel = _become_worker(request, descriptors, scratch)
            others = (child.status for child in self._children.values())
            for inherited in (self._control, self._signals, self._wakeup, *others):
                inherited.close()
            _with_room_for_frames(self._serve, channel)
            status = 0
        except SystemExit as request_to_exit:
            status = request_to_exit.code if isinstance(request_to_exit.code, int) else 1
        except BaseException:
            traceback.print_exc()
        finally:
            with contextlib.suppress(Exception):
                sys.stdout.flush()
            os._exit(status)

    def _report_deaths(self) -> None:
        for pid in list(self._children):
            ended, status = os.waitpid(pid, os.WNOHANG)
            if not ended:
                continue
            _kill_group(pid)
            child = self._children.pop(pid)
            with contextlib.suppress(KeyError):
                self._selector.unregister(child.status)
            with child.status, contextlib.suppress(OSError):
                Channel(child.status).send(str(status).encode())
            shutil.rmtree(child.scratch, ignore_errors=True)


def serve(control: int, name: str, device: str, preload: Sequence[str]) -> None:
    """Imports the target, or if any are named, only the modules in `preload`."""
    scratch = os.environ["FISSURE_SCRATCH"]
    _keep_caches_in(_warm_up_folder(scratch))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.path.append(os.getcwd())  # Last, so that no stray file there stands in for a library.
    warnings.simplefilter("ignore")  # Generated cases draw many, such as for a variance of nothing.
    for module in preload:
        importlib.import_module(module)
    if not preload:
        _warm_up(name, device)
    # A compiler's own objects are millions, and the collector would go through them time and again.
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000)
    _Server(control, scratch, lambda to: _worker.work(to, name, device, warm=not preload)).run()
