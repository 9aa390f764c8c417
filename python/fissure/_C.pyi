# The extension module; see python/bindings/.
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import torch

_Number: TypeAlias = bool | int | float
_Layout: TypeAlias = tuple[Sequence[tuple[str, list[int]]], Sequence[bool | None]]
_SizeCheck: TypeAlias = tuple[int, int, int, int]
_Device: TypeAlias = torch.device | str | int | None

class OpInfo:
    name: str
    arity: int
    gives_bool: bool
    pointwise: bool
    dtypes: list[str]

def ops() -> list[OpInfo]: ...
def convert(value: _Number, dtype: str, /) -> _Number: ...

class Fusion:
    def input(self, dtype: str, shape: Sequence[int], /) -> int: ...
    def host_input(self, dtype: str, /) -> int: ...
    def scalar_input(self, dtype: str, /) -> int: ...
    def constant(self, value: _Number, dtype: str, /) -> int: ...
    def apply(
        self, op: str, operands: Sequence[int], attributes: Sequence[int], dtype: str | None, /
    ) -> int: ...
    def update(self, target: int, value: int, /) -> None: ...
    def shape(self, node: int, /) -> list[int]: ...
    def is_scalar(self, node: int, /) -> bool: ...
    def finish(
        self,
        layouts: Mapping[int, _Layout],
        outputs: Sequence[tuple[int, list[int] | None]],
        droppable: set[int] | None,
        /,
    ) -> tuple[Fusion, list[bool]]: ...

class Options:
    def __init__(
        self,
        disabled: set[str],
        forced: set[str],
        device: list[int] | None,
        verify: bool,
        planted: list[str],
        /,
    ) -> None: ...

class Executable:
    def __init__(
        self,
        fusion: Fusion,
        options: Options,
        checks: list[_SizeCheck],
        seed_position: int | None = None,
    ) -> None: ...
    def execute(self, inputs: Sequence[Any], device: _Device = None) -> list[torch.Tensor]: ...
    def execute_checked(self, inputs: Sequence[Any], device: _Device, /) -> list[torch.Tensor]: ...
    def judge(
        self, inputs: Sequence[Any], device: _Device, /
    ) -> tuple[list[torch.Tensor], str | None]: ...
    def explain(self, inputs: Sequence[Any], device: _Device, /) -> tuple[str, list[str]]: ...
    def planned_outputs(
        self, inputs: Sequence[Any], /
    ) -> list[tuple[int, bool, str, list[int], list[int], int]]: ...
    def check_indices(self, device: _Device, /) -> None: ...

def evaluate(fusion: Fusion, inputs: Sequence[Any], /) -> list[torch.Tensor]: ...
def check_sizes(inputs: Sequence[Any], checks: list[_SizeCheck], /) -> None: ...

class Storage:
    dtype: str
    elements: int
    def __init__(
        self,
        dtype: str,
        elements: int,
        recipe: str,
        low: float,
        high: float,
        seed: int,
        values: Sequence[_Number],
        /,
    ) -> None: ...
    def fill(self, address: int, /) -> None: ...

class Call:
    def __init__(
        self, storages: list[Storage], arguments: list[Any], must_refuse: bool, /
    ) -> None: ...

class Case:
    def __init__(
        self, comment: bytes, fusion: Fusion, options: Options, calls: list[Call], /
    ) -> None: ...
    @staticmethod
    def parse(text: bytes, file: str, /) -> Case: ...
    @staticmethod
    def load(path: bytes, /) -> Case: ...
    def text(self) -> bytes: ...
    def op_count(self) -> int: ...
    def call_count(self) -> int: ...
    def features(self) -> set[str]: ...
    def python_repro(self, planted: list[str], /) -> str: ...
    def nvfuser_repro(self) -> str: ...
    def torch_repro(self) -> str: ...
    def check(self, on_gpu: bool | None, planted: list[str], /) -> str: ...

class GeneratorSettings:
    def __init__(
        self,
        max_ops: int,
        max_calls: int,
        max_rank: int,
        max_elements: int,
        ops: list[str],
        dtypes: list[str],
        without: list[str],
        /,
    ) -> None: ...

def traits() -> list[str]: ...
def generate(below: Callable[[int], int], settings: GeneratorSettings, /) -> Case: ...
def generate_tensor(
    below: Callable[[int], int], settings: GeneratorSettings, /
) -> tuple[Storage, list[int], list[int], int]: ...

class Kernel:
    name: str
    def load(self, device: int, /) -> None: ...

def plan_kernels(
    fusion: Fusion, options: Options, arguments: list[Any], device: int, /
) -> list[Kernel]: ...
