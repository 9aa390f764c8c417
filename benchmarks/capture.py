"""Tries to capture torch's ATen ops in CUDA graphs, and prints those that the back end misjudges.

It needs a GPU, and `pip install expecttest` for torch's OpInfo samples. Run it for each new torch.
"""

import ctypes
import sys
import warnings
from collections import Counter
from contextlib import suppress
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from fissure._backend.capture_obstacles import waits_for_gpu

SAMPLES = 12  # Of one OpInfo, in one dtype.
CALLS = 30  # Of one ATen op, for one OpInfo.
THREAD_LOCAL_CAPTURE = 1


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def raises(op: Any, args: Any, kwargs: Any) -> bool:
    try:
        op(*args, **kwargs)
    except RuntimeError:
        return True
    return False


def fails_in_capture(op: Any, args: Any, kwargs: Any) -> bool:
    """Captures through the driver, because a failed `torch.cuda.graph` spoils later ones."""
    if torch.Tag.nondeterministic_seeded in op.tags:  # These run only in torch's own captures.
        torch.cuda.set_sync_debug_mode("error")
        fails = raises(op, args, kwargs)
        torch.cuda.set_sync_debug_mode("default")
        return fails
    driver, graph = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
    if status := driver.cuStreamBeginCapture_v2(stream, THREAD_LOCAL_CAPTURE):
        sys.exit(f"cuStreamBeginCapture gave {status}")
    fails = raises(op, args, kwargs)
    if driver.cuStreamEndCapture(stream, ctypes.byref(graph)):
        with suppress(RuntimeError):  # The next launch reports the failure again, and clears it.
            torch.ones(1, device="cuda")
        return True
    driver.cuGraphDestroy(graph)
    return fails


class Prober(TorchDispatchMode):
    """Tries each call that the back end would capture."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: Counter[Any] = Counter()
        self.tried: set[str] = set()
        self.missed: set[str] = set()

    def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if op.is_view or torch.Tag.inplace_view in op.tags or self.calls[op] >= CALLS:
            return op(*args, **kwargs)
        copies = tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
        results = op(*args, **kwargs)  # It also warms up the allocator and the libraries.
        tensors = tensors_in((args, kwargs, results))
        on_gpu = all(x.is_cuda and x.layout == torch.strided for x in tensors)
        if on_gpu and not waits_for_gpu(op, args, kwargs):
            self.calls[op] += 1
            self.tried.add(str(op))
            op(*copies[0], **copies[1])  # Leaves free blocks of the right sizes.
            if fails_in_capture(op, *copies):
                self.missed.add(str(op))
        return results


def run_samples(info: Any, dtype: torch.dtype, prober: Prober) -> None:
    wants_gradients = dtype.is_floating_point and info.supports_autograd
    samples = list(info.sample_inputs("cuda", dtype, requires_grad=wants_gradients))
    for sample in samples[:: max(1, len(samples) // SAMPLES)]:
        with prober:
            results = tensors_in(info(sample.input, *sample.args, **sample.kwargs))
            if results := [x for x in results if x.requires_grad]:
                torch.autograd.backward(results, [torch.ones_like(x) for x in results])


def main() -> int:
    warnings.simplefilter("ignore")
    torch.cuda.set_stream(torch.cuda.Stream())
    torch.autograd.set_multithreading_enabled(False)
    prober = Prober()
    for info in op_db:
        prober.calls.clear()
        for dtype in {torch.float32, torch.int64} & info.supported_dtypes("cuda"):
            try:
                run_samples(info, dtype, prober)
            except (RuntimeError, TypeError) as error:
                print(f"{info.name} did not run in {dtype}: {str(error).splitlines()[0]}")
    print(f"The back end would capture {len(prober.tried)} ops, and {len(prober.missed)} fail.")
    print(*sorted(prober.missed), sep="\n")
    return 1 if prober.missed else 0


if __name__ == "__main__":
    sys.exit(main())
