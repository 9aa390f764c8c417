"""Memory for a target that works with torch's tensors."""

from collections.abc import Sequence
from typing import Any

import torch

from fissure.errors import UserError
from fissure.targets._channel import Message, Reply
from fissure.targets._memory import MalformedResult, Memory

# No generated case needs this much.
_LITTLE_MEMORY = 256 << 20


def prepare(device: str) -> None:
    torch.set_num_threads(1)
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError(f"its torch, {torch.__version__}, finds no GPU")
    torch.ones(1, device=device).item()


def _from_bytes(buffer: bytearray) -> torch.Tensor:
    if not buffer:
        return torch.empty(0, dtype=torch.uint8)
    return torch.frombuffer(buffer, dtype=torch.uint8)


def _geometry(x: torch.Tensor) -> tuple[object, ...]:
    return tuple(x.shape), x.stride(), x.storage_offset()


class TorchMemory(Memory):
    def load(self, buffers: Sequence[bytearray], tensors: Sequence[Message]) -> None:
        self._bases = [_from_bytes(buffer) for buffer in buffers]
        for index, tensor in {t["buffer"]: t for t in tensors}.items():
            typed = self._bases[index].view(getattr(torch, tensor["dtype"]))
            self._bases[index] = typed.to("cpu" if tensor["on_host"] else self.device, copy=True)
        self._storages = [base.untyped_storage() for base in self._bases]
        self._given: list[tuple[torch.Tensor, tuple[object, ...], int]] = []

    def view(self, tensor: Message) -> torch.Tensor:
        base = self._bases[tensor["buffer"]]
        geometry = tensor["sizes"], tensor["strides"], tensor["offset"]
        x = base if geometry == ([len(base)], [1], 0) else base.as_strided(*geometry)
        self._given.append((x, _geometry(x), tensor["buffer"]))
        return x

    def results(self, outputs: Any) -> Reply:
        for x, before, _ in self._given:
            if x.numel() and (_geometry(x) != before or x.is_neg()):
                i = [given is x for given in self.inputs].index(True)
                now = f"(inputs[{i}].shape, inputs[{i}].stride(), inputs[{i}].storage_offset())"
                holds = f"{now} == {before} and not inputs[{i}].is_neg()"
                raise MalformedResult("the sizes, strides or offset of an input changed", holds)
        return super().results(outputs)

    def describe(self, output: Any, name: str) -> Message:
        if type(output) not in (torch.Tensor, torch.nn.Parameter) or output.layout != torch.strided:
            holds = f"type({name}) is torch.Tensor and {name}.layout == torch.strided"
            raise MalformedResult("an output is no plain, strided tensor", holds)
        # A lazy negation or conjugation is part of the value, and not of the memory.
        output = output.detach().resolve_neg().resolve_conj()
        storage = output.untyped_storage()
        places = [(s.device, s.data_ptr()) for s in self._storages]
        place = (storage.device, storage.data_ptr())
        if place not in places:
            if output.device.type != self.device and output.numel():
                holds = f"{name}.device.type == device"
                raise MalformedResult("an output is on another device", holds)
            places.append(place)
            self._storages.append(storage)
        return {
            "buffer": places.index(place),
            "dtype": str(output.dtype).removeprefix("torch."),
            "sizes": output.shape,
            "strides": output.stride(),
            "offset": output.storage_offset(),
        }

    def contents(self) -> list[bytearray]:
        buffers = []
        for storage in self._storages:
            whole = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
            buffers.append(bytearray(len(whole)))
            _from_bytes(buffers[-1]).copy_(whole)
        return buffers

    @staticmethod
    def release() -> None:
        torch.cuda.empty_cache()

    @staticmethod
    def device_state(device: str) -> str:
        try:
            torch.ones(1, device=device).item()
            is_full = device == "cuda" and torch.cuda.mem_get_info()[0] < _LITTLE_MEMORY
        except RuntimeError as error:
            return "full" if "out of memory" in str(error) else "faulted"
        return "full" if is_full else "sound"
