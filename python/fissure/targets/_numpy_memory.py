"""Memory for a target that works with NumPy's arrays, and moves them to its device itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fissure.targets._channel import Message
from fissure.targets._memory import MalformedResult, Memory


def _dtype(name: str) -> Any:
    if hasattr(np, name) or name == "bool":
        return np.dtype(name)
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name))


class NumPyMemory(Memory):
    def load(self, buffers: Sequence[bytearray], tensors: Sequence[Message]) -> None:
        self._storages = [np.frombuffer(buffer, np.uint8).copy() for buffer in buffers]

    def view(self, tensor: Message) -> Any:
        dtype = _dtype(tensor["dtype"])
        if 0 in tensor["sizes"]:
            return np.empty(tensor["sizes"], dtype)
        steps = [stride * dtype.itemsize for stride in tensor["strides"]]
        storage = self._storages[tensor["buffer"]]
        return np.ndarray(tensor["sizes"], dtype, storage, tensor["offset"] * dtype.itemsize, steps)

    def describe(self, output: Any, name: str) -> Message:
        if not isinstance(output, np.ndarray | np.generic):
            holds = f"isinstance({name}, (np.ndarray, np.generic))"
            raise MalformedResult("an output is no NumPy array", holds)
        y = np.asarray(output)
        if min(y.strides, default=0) < 0:
            y = y.copy()
        inside = [np.may_share_memory(y, storage) for storage in self._storages]
        if not any(inside):
            y = y.copy(order="K")
            self._storages.append(y.ravel(order="K").view(np.uint8))
            inside.append(True)
        buffer = inside.index(True)
        offset = y.ctypes.data - self._storages[buffer].ctypes.data if y.size else 0
        return {
            "buffer": buffer,
            "dtype": y.dtype.name,
            "sizes": y.shape,
            "strides": [step // y.itemsize for step in y.strides],
            "offset": offset // y.itemsize,
        }

    def contents(self) -> list[bytearray]:
        return [bytearray(storage.data) for storage in self._storages]
