"""Takes the compiler's place during an import: it writes each call down, and answers from eager."""

import sys
from collections.abc import Sequence
from typing import Any

import torch

from fissure import _C
from fissure._cache import Device, Inputs
from fissure._dtypes import graph_name, torch_dtype_named
from fissure._importer.definition import NotedFusion
from fissure._importer.gpu import is_on_gpu, put_on_gpu
from fissure._importer.stage import LARGE, Recipe, Stage, recipe_of, storage_key, storage_of
from fissure.errors import NotSupported, UserError
from fissure.pytorch_utils import torch_dtype_to_nvfuser_dtype

# A number takes up to 26 bytes of a case file, which has at most 16 MiB.
_MAX_VALUES = 600_000
_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Recorder:
    """Has the methods of _C.Executable."""

    def __init__(self, fusion: NotedFusion, stage: Stage) -> None:
        self._graph, self._size_checks = fusion.lower()
        self._options = fusion.settings.options._lower()
        self._stage = stage
        self._room = _MAX_VALUES
        self._planner = _planner_for(self._graph)
        self._fusion = fusion
        self.calls: list[_C.Call] = []

    def case(self, comment: bytes, calls: list[_C.Call] | None = None) -> _C.Case:
        """The case as it reads back from its text, which is the check that it is well-formed."""
        case = _C.Case(comment, self._graph, self._options, calls or self.calls)
        return _C.Case.parse(case.text(), "the recorded case")

    def execute(self, inputs: Inputs, device: Device = None) -> Sequence[torch.Tensor]:
        with torch._C.DisableTorchFunction(), torch.no_grad():
            flat = self._arguments(inputs)
            tensors = [x for x in flat if isinstance(x, torch.Tensor)]
            storages, arguments = self._describe(flat)
            try:
                outputs = self._run(flat, tensors)
            except UserError:
                self._note(flat, _C.Call(storages, arguments, True))
                raise
            except RuntimeError:
                self._note(flat, _C.Call(storages, arguments, False))
                raise
            # CPU tensors with axes ask for the simulator.
            if not any(x.ndim > 0 and not is_on_gpu(x) for x in tensors):
                put_on_gpu([y for y in outputs if not any(y is x for x in tensors)])
        self.calls.append(_C.Call(storages, arguments, False))
        return outputs

    execute_checked = execute

    def judge(self, inputs: Inputs, device: Device) -> tuple[Sequence[torch.Tensor], None]:
        return self.execute(inputs, device), None

    def explain(self, inputs: Inputs, device: Device) -> tuple[str, list[str]]:
        with torch._C.DisableTorchFunction():
            return self._planner.explain(self._arguments(inputs), "cpu")

    def refusal_of(self, inputs: Inputs) -> UserError | None:
        """Why a call would be refused, without making it."""
        try:
            with torch._C.DisableTorchFunction():
                self._planner.planned_outputs(self._arguments(inputs))
        except UserError as error:
            return error
        return None

    def check_indices(self, device: Device) -> None:
        """Eager keeps no flag."""

    def _arguments(self, inputs: Inputs) -> list[Any]:
        """Flat, with complex numbers as tensors, and with a seed if there are random ops."""
        _C.check_sizes(inputs, [])  # That they are a list of tensors and numbers.
        flat = [x for item in inputs for x in (item if isinstance(item, list | tuple) else [item])]
        flat = [
            torch.tensor(x, dtype=torch.complex128) if isinstance(x, complex) else x for x in flat
        ]
        if (position := self._fusion.seed_position) is not None:
            if len(flat) != (wanted := len(self._fusion.inputs) - 1):
                raise UserError(f"the fusion has {wanted} inputs, and the call gives {len(flat)}")
            flat.insert(position, torch.tensor(len(self.calls)))
            put_on_gpu(flat[position])
        _C.check_sizes(flat, self._size_checks)
        return flat

    def _run(self, inputs: list[Any], tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        """The compiler says where the outputs lie, and eager what they hold."""
        waits = any(map(self._stage.is_waiting, tensors))
        try:
            outputs, new = self._empty_outputs(inputs)
        except RuntimeError as error:
            if waits and isinstance(error, UserError):
                raise
            # If eager takes the call, the compiler's failure is for `replay` to show.
            self._stage.catch_up()
            return _C.evaluate(self._graph, inputs)

        def fill() -> None:
            values = _C.evaluate(self._graph, inputs)
            for position in new:
                outputs[position].copy_(values[position])

        if waits or any(outputs[position].numel() >= LARGE for position in new):
            self._stage.put_off(fill, [*tensors, *outputs])
        else:
            fill()
        return list(outputs)

    def _empty_outputs(self, inputs: list[Any]) -> tuple[list[torch.Tensor], list[int]]:
        """The outputs, and the positions of those that lie in no input."""
        outputs: list[torch.Tensor] = []
        first_in: dict[int, int] = {}
        for buffer, is_input, dtype, sizes, strides, offset in self._planner.planned_outputs(
            inputs
        ):
            if buffer < len(inputs):
                x = inputs[buffer]
                offset += x.storage_offset()
                outputs.append(x if is_input else x.detach().as_strided(sizes, strides, offset))
            elif buffer in first_in:
                outputs.append(outputs[first_in[buffer]])
            else:
                first_in[buffer] = len(outputs)
                outputs.append(torch.empty_strided(sizes, strides, dtype=torch_dtype_named(dtype)))
        return outputs, list(first_in.values())

    def _note(self, inputs: list[Any], call: _C.Call) -> None:
        """A call that raises may be what is reported, so the case has it if it can."""
        if len(inputs) == len(self._fusion.inputs):
            try:
                self.case(b"", [call])
            except RuntimeError:
                return
            self.calls.append(call)

    def _describe(self, inputs: list[Any]) -> tuple[list[_C.Storage], list[Any]]:
        storages: list[_C.Storage] = []
        known: dict[int, tuple[int, torch.dtype]] = {}
        arguments = []
        for position, x in enumerate(inputs):
            if not isinstance(x, torch.Tensor):
                arguments.append(x)
                continue
            index, dtype = known.setdefault(storage_key(x), (len(storages), x.dtype))
            if dtype != x.dtype:
                raise NotSupported(f"input {position} shares its storage with one of {dtype}")
            if index == len(storages):
                storages.append(self._storage(x, position))
            arguments.append((index, x.shape, x.stride(), x.storage_offset()))
        return storages, arguments

    def _storage(self, x: torch.Tensor, position: int) -> _C.Storage:
        name = graph_name(torch_dtype_to_nvfuser_dtype(x.dtype))
        count = x.untyped_storage().nbytes() // x.element_size()
        if recipe := recipe_of(x):
            return storage_of(x.dtype, count, recipe)
        if self._stage.is_waiting(x):
            self._stage.catch_up()
        memory = x.detach().as_strided((count,), (1,), 0)
        if memory.is_complex():
            memory = memory.view(memory.dtype.to_real())
        period = _period(memory)
        if period <= self._room:
            self._room -= period
            return _C.Storage(name, count, "values", 0, 0, 0, memory[:period].tolist() or [0])
        recipe = _recipe_like(memory, seed=position)
        print(
            f"note: input {position} of call {len(self.calls)} is too large to keep its values; "
            f"it gets {recipe[0]} data from {recipe[1]} to {recipe[2]}",
            file=sys.stderr,
        )
        return storage_of(x.dtype, count, recipe)


def _planner_for(graph: _C.Fusion) -> _C.Executable:
    return _C.Executable(graph, _C.Options(set(), set(), None, False, []), [])


def _period(memory: torch.Tensor) -> int:
    """The length of a short prefix that repeats to fill the storage, or else its own."""
    bits = memory.view(_BITS[memory.element_size()])
    head = bits[:4096]
    for period in (head[1:2049] == head[:1]).nonzero().flatten().add(1).tolist():
        if torch.equal(head[period:], head[:-period]):
            return int(period) if torch.equal(bits[period:], bits[:-period]) else len(bits)
    return len(bits)


def _recipe_like(memory: torch.Tensor, seed: int) -> Recipe:
    if memory.is_floating_point() and memory.element_size() == 1:
        memory = memory.half()
    finite = memory[memory.isfinite()]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    if len(finite) < len(memory):
        return ("special", low, high, seed)
    if not memory.is_floating_point() or torch.equal(memory, memory.round()):
        return ("integers", max(low, -(2.0**31)), min(high, 2.0**31 - 1), seed)
    return ("uniform", low, high, seed)
