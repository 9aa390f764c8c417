"""A call's storages in the target's own library: first the fuzzer's, then those of its outputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from fissure.targets._channel import Message, Reply


class MalformedResult(Exception):
    """A result that the oracles can't be shown. `holds` is Python that is true of a sound one."""

    def __init__(self, problem: str, holds: str) -> None:
        super().__init__(problem)
        self.assertion = f"assert {holds}, {problem!r}"


class Memory(ABC):
    def __init__(
        self,
        buffers: Sequence[bytearray],
        arguments: Sequence[Any],
        device: str,
        dtypes: Sequence[str],
    ) -> None:
        """`dtypes` are all that the fuzzer can judge."""
        self.device, self._dtypes = device, dtypes
        self.load(buffers, [a for a in arguments if isinstance(a, dict)])
        # JSON has no NaN or infinity, so a real number comes as text.
        self.inputs = [
            self.view(a) if isinstance(a, dict) else float(a) if isinstance(a, str) else a
            for a in arguments
        ]

    @staticmethod
    def finish(calls: Sequence["Memory"], outputs: Sequence[Any]) -> list[Reply]:
        return [call.results(own) for call, own in zip(calls, outputs, strict=True)]

    def results(self, outputs: Any) -> Reply:
        if not isinstance(outputs, Sequence):
            problem = f"the outputs are a {type(outputs).__name__}, and no list"
            raise MalformedResult(problem, "isinstance(outputs, (list, tuple))")
        views = [self.describe(y, f"outputs[{i}]") for i, y in enumerate(outputs)]
        for i, dtype in enumerate(view["dtype"] for view in views):
            if dtype not in self._dtypes:
                holds = f"not str(outputs[{i}].dtype).endswith({dtype!r})"
                raise MalformedResult(f"an output has the dtype {dtype}", holds)
        return {"outputs": views}, self.contents()

    @abstractmethod
    def load(self, buffers: Sequence[bytearray], tensors: Sequence[Message]) -> None: ...

    @abstractmethod
    def view(self, tensor: Message) -> Any: ...

    @abstractmethod
    def describe(self, output: Any, name: str) -> Message:
        """Where an output lies. Its storage is added if it is new."""

    @abstractmethod
    def contents(self) -> list[bytearray]: ...

    @staticmethod  # noqa: B027
    def release() -> None:
        """Gives back the device memory that the library keeps for later."""

    @staticmethod
    def device_state(device: str) -> str:
        """After an error: "sound", "faulted", or "full" if it has next to no memory left."""
        return "sound"
