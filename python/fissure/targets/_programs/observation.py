"""All that one call of a program leaves behind: outputs, inputs, their storages, and gradients."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from fissure.targets._channel import Message
from fissure.targets._memory import MalformedResult
from fissure.targets._torch_memory import TorchMemory


class Part(NamedTuple):
    name: str
    """As a report calls it: "output 0"."""
    source: str
    """As a repro does: "outputs[0]"."""
    tensor: torch.Tensor


@dataclass(frozen=True)
class Setup:
    """Enough to make a call again and again, each time on fresh memory."""

    call: Message
    buffers: Sequence[bytearray]
    device: str
    backward: Sequence[Message]

    def start(self, convert: Callable[[torch.Tensor], torch.Tensor] | None = None) -> "Observation":
        """`convert` may give each storage other values or another dtype."""
        inputs: list[Any] = TorchMemory(
            self.buffers, self.call["arguments"], self.device, ()
        ).inputs
        converted: dict[int, torch.Tensor] = {}
        for i, argument in enumerate(self.call["arguments"]):
            if not isinstance(argument, dict):
                continue
            if convert:
                x = inputs[i]
                whole = converted.setdefault(argument["buffer"], convert(storage_of(x)))
                # Detached, since autograd treats a write to a view otherwise than one to an input.
                inputs[i] = whole.as_strided(x.shape, x.stride(), x.storage_offset()).detach()
            if argument["is_parameter"]:
                inputs[i] = torch.nn.Parameter(inputs[i], requires_grad=False)
            inputs[i].requires_grad_(argument["requires_grad"])
        return Observation(inputs, self.backward)

    def observe(self, function: Callable[..., Any]) -> "Observation":
        seen = self.start()
        seen.finish(function)
        return seen


def storage_of(x: torch.Tensor) -> torch.Tensor:
    return x.detach().as_strided((x.untyped_storage().nbytes() // x.itemsize,), (1,), 0)


class Observation:
    def __init__(self, inputs: list[Any], backward: Sequence[Message]) -> None:
        self.inputs, self._backward = inputs, backward
        self.outputs: list[torch.Tensor] = []
        self.gradients: list[torch.Tensor] = []

    def finish(self, function: Callable[..., Any], fills_in_zeros: bool = False) -> None:
        self.take(function(*self.inputs))
        differentiate([self], fills_in_zeros)

    def take(self, outputs: Any) -> None:
        if not isinstance(outputs, Sequence):
            problem = f"the outputs are a {type(outputs).__name__}, and no list"
            raise MalformedResult(problem, "isinstance(outputs, (list, tuple))")
        for i, output in enumerate(outputs):
            if not isinstance(output, torch.Tensor) or output.layout != torch.strided:
                holds = f"getattr(outputs[{i}], 'layout', None) == torch.strided"
                raise MalformedResult("an output is no strided tensor", holds)
        self.outputs = list(outputs)

    def tensor_inputs(self) -> list[tuple[int, torch.Tensor]]:
        return [(i, x) for i, x in enumerate(self.inputs) if isinstance(x, torch.Tensor)]

    def leaves(self) -> list[torch.Tensor]:
        return [x for _, x in self.tensor_inputs() if x.requires_grad and x.is_leaf]

    def seeds(self, fills_in_zeros: bool) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Each output of the backward pass, with its gradient."""
        given = {gradient["output"]: gradient for gradient in self._backward}
        seeds = []
        for i, y in enumerate(self.outputs):
            if y.requires_grad and i in given:
                values = torch.tensor(
                    [*map(float, given[i]["values"])], dtype=y.dtype, device=y.device
                )
                flat = values[torch.arange(y.numel(), device=y.device) % len(values)]
                axes = list(range(y.dim()))[:: -1 if given[i]["transposed"] else 1]
                seeds.append((y, flat.view([y.shape[axis] for axis in axes]).permute(axes)))
            elif y.requires_grad and fills_in_zeros and given:
                seeds.append((y, torch.zeros_like(y)))
        return seeds

    def parts(self) -> Iterator[Part]:
        for i, y in enumerate(self.outputs):
            yield Part(f"output {i}", f"outputs[{i}]", y)
        for i, x in self.tensor_inputs():
            yield Part(f"input {i}", f"inputs[{i}]", x)
        for i, gradient in enumerate(self.gradients):
            yield Part(f"gradient {i}", f"gradients[{i}]", gradient)
        for i, x in self.tensor_inputs():
            whole = storage_of(x)
            if whole.numel() != x.numel() or not x.is_contiguous():
                source = f"inputs[{i}].detach().as_strided(({len(whole)},), (1,), 0)"
                yield Part(f"the storage of input {i}", source, whole)


def differentiate(calls: Sequence[Observation], fills_in_zeros: bool = False) -> None:
    """Calls that went through one graph share its backward pass, which can run only once."""
    seeded = [(call, seeds) for call in calls if (seeds := call.seeds(fills_in_zeros))]
    leaves = [x for call, _ in seeded for x in call.leaves()]
    if not leaves:
        return
    roots, given = zip(*(seed for _, seeds in seeded for seed in seeds), strict=True)
    gradients = iter(torch.autograd.grad(roots, leaves, given, materialize_grads=True))
    for call, _ in seeded:
        call.gradients = [next(gradients) for _ in call.leaves()]
