"""Memory for a target that works with NumPy's arrays, and moves them to its device itself."""

import ctypes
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


def _extent(y: Any) -> tuple[int, int]:
    """The first address of an array's elements, and the one past its last."""
    spans = [(size - 1) * step for size, step in zip(y.shape, y.strides, strict=True)]
    if not y.size:
        return y.ctypes.data, y.ctypes.data
    below = sum(span for span in spans if span < 0)
    return y.ctypes.data + below, y.ctypes.data + sum(spans) - below + y.itemsize


class NumPyMemory(Memory):
    def load(self, buffers: Sequence[bytearray], tensors: Sequence[Message]) -> None:
        self._storages = [np.frombuffer(buffer, np.uint8).copy() for buffer in buffers]
        self._owners: list[Any] = []  # They keep the outputs' memory alive.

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
        if any(step < 0 or step % y.itemsize for step in y.strides):
            y = y.copy()
        buffer = self._storage_of(y)
        offset = y.ctypes.data - self._storages[buffer].ctypes.data if y.size else 0
        return {
            "buffer": buffer,
            "dtype": y.dtype.name,
            "sizes": y.shape,
            "strides": [step // y.itemsize for step in y.strides],
            "offset": offset // y.itemsize,
        }

    def _storage_of(self, y: Any) -> int:
        begin, end = _extent(y)
        for number, storage in enumerate(self._storages):
            if storage.ctypes.data <= begin and end <= storage.ctypes.data + len(storage):
                return number
        owner = y
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        begin, end = _extent(owner)
        self._owners.append(owner)
        memory = memoryview((ctypes.c_char * (end - begin)).from_address(begin))
        self._storages.append(np.frombuffer(memory, np.uint8))
        return len(self._storages) - 1

    def contents(self) -> list[bytearray]:
        return [bytearray(storage.data) for storage in self._storages]
