"""The first code to run under a target's interpreter: `_start.py own|foreign TARGET DEVICE`.

It is run as a file, since Fissure need not be installed there. This process imports nothing more.
It stays behind as the parent of the fork server, and cleans up when the fuzzer is gone.
"""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import sys
import tempfile
import types
from pathlib import Path

PACKAGE = Path(__file__).absolute().parents[1]
CONTROL = 3  # The descriptor on which the fuzzer asks for workers.
OLDEST_PYTHON = (3, 10)
PR_SET_CHILD_SUBREAPER = 36


def provide_package(foreign: bool) -> None:
    """Makes `fissure.targets` importable, and adds nothing else to what the interpreter finds."""
    import importlib.util

    spec = importlib.util.spec_from_file_location("fissure", PACKAGE / "__init__.py")
    assert spec and spec.loader
    package = sys.modules["fissure"] = importlib.util.module_from_spec(spec)
    if not foreign:
        spec.loader.exec_module(package)
        return
    # The rest of the package is built for another Python and another torch.
    errors: types.ModuleType = importlib.import_module("fissure.errors")
    vars(package).update({k: v for k, v in vars(errors).items() if isinstance(v, type)})


def children() -> "list[int]":
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found


def clean_up_after(server: int, scratch: str) -> None:
    # Slurm signals every process of a job.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    hang_up = select.poll()
    hang_up.register(CONTROL, select.POLLHUP)
    while not hang_up.poll(100) and os.waitpid(-1, os.WNOHANG)[0] != server:
        pass
    # Each orphan becomes a child of this process, even one that has left its session.
    while orphans := children():
        for pid in orphans:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    shutil.rmtree(scratch, ignore_errors=True)


def main(whose: str, target: str, device: str, *restarted: str) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"a target needs Python 3.10 or later, and this is {sys.version.split()[0]}")
    if Path(sys.path[0]).resolve() == Path(__file__).resolve().parent:
        del sys.path[0]  # Its jax.py and nvfuser.py would stand in for the real ones.
    if not restarted:
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        scratch = os.environ["FISSURE_SCRATCH"] = tempfile.mkdtemp(prefix="fissure-")
        if server := os.fork():
            return clean_up_after(server, scratch)
    # The fuzzer has a process for each core, and threads would not survive a fork.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    # Dynamic shapes keep far more expressions in play than the 1,000 that SymPy keeps by default.
    os.environ.setdefault("SYMPY_CACHE_SIZE", "100000")
    # torch asks for a GPU while it is imported, and a process that has started CUDA can't fork.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    provide_package(foreign=whose == "foreign")
    from fissure.targets import _server

    _server.serve(CONTROL, target, device, preload=restarted)


if __name__ == "__main__":
    main(*sys.argv[1:])
