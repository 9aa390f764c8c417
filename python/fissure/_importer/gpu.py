"""The GPU that the CPU plays during an import.

A mark on its storage says that a tensor is there, so `is_cuda` and transfers act as on a real one.
"""

import contextlib
import types
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves

_GPU = types.SimpleNamespace(
    name="Fissure importer", major=9, minor=0, multi_processor_count=132, total_memory=80 << 30
)
CUDA_ANSWERS = {
    "is_available": True,
    "device_count": 1,
    "current_device": 0,
    "get_device_capability": (_GPU.major, _GPU.minor),
    "get_device_name": _GPU.name,
    "get_device_properties": _GPU,
    "is_bf16_supported": True,
    "device": contextlib.nullcontext(),
    **dict.fromkeys(("synchronize", "set_device", "init", "empty_cache")),
    **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated")),
    **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved"), 0),
    "mem_get_info": (_GPU.total_memory, _GPU.total_memory),
    "stream": contextlib.nullcontext(),
}
# What scripts measure a fusion with. It takes any call, and has no effect.
CUDA_INSTRUMENTS = {
    name: mock.MagicMock(name=name)
    for name in ("nvtx", "profiler", "cudart", "Event", "Stream", "current_stream")
}


def is_on_gpu(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and hasattr(tensor.untyped_storage(), "on_gpu")


def put_on_gpu(result: object) -> None:
    for tensor in tensors_in(result):
        tensor.untyped_storage().on_gpu = True  # type: ignore[attr-defined]


def tensors_in(tree: object) -> list[torch.Tensor]:
    leaves = tree_leaves(tree)
    return [x for x in leaves if isinstance(x, torch.Tensor) and x.layout == torch.strided]


def names_gpu(device: object) -> bool:
    return isinstance(device, int) or str(device).partition(":")[0] == "cuda"
