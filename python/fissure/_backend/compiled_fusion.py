"""A fusion as the compiled graph calls it."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import torch

from fissure import _C
from fissure._backend.cases import Call, describe, make_case, save
from fissure._backend.kernels import Preloading
from fissure._backend.translate import Translation
from fissure.errors import Error, IndexOutOfRange, InternalError

#: It takes a list and empties it, so that each input is freed after its last use.
Boxed: TypeAlias = Callable[[list[Any]], Any]

_SIMULATOR_NOTICE = (
    "Fissure runs fusions of CPU tensors on its GPU simulator, which is for checking and is slow. "
    "Move the model to a GPU for speed."
)


@functools.cache
def _give_simulator_notice() -> None:
    warnings.warn(_SIMULATOR_NOTICE, stacklevel=1)


class CompiledFusion:
    def __init__(
        self,
        name: str,
        translation: Translation,
        options: _C.Options,
        device: torch.device,
        expected_call: Call | None,
    ) -> None:
        self.name = name
        self.has_lookups = translation.has_lookups
        self._has_device_input = translation.has_device_input
        self._fusion = translation.fusion
        self._options = options
        self._device = device
        self._executable = _C.Executable(self._fusion, options, [])
        self._execute: Callable[[list[Any]], list[torch.Tensor]] = self._execute_first
        self._preloading = None
        if device.type == "cpu":
            _give_simulator_notice()
        elif expected_call is not None:
            self._preloading = Preloading(self._fusion, options, expected_call, device.index)

    def __call__(self, arguments: list[Any]) -> list[torch.Tensor]:
        try:
            return self._execute(arguments)
        except IndexOutOfRange:
            raise
        except Error as error:
            raise self._explained(error, arguments) from None

    def check_indices(self) -> None:
        """Raises if a kernel that has run met an index out of range. It does not wait for any."""
        self._executable.check_indices(None)

    def _execute_first(self, arguments: list[Any]) -> list[torch.Tensor]:
        if self._preloading is not None:
            self._preloading.wait()
        # Naming the device takes longer than the rest of a call, and a tensor tells it anyway.
        self._execute = self._executable.execute if self._has_device_input else self._execute_there
        return self._execute(arguments)

    def _execute_there(self, arguments: list[Any]) -> list[torch.Tensor]:
        return self._executable.execute(arguments, self._device)

    def _explained(self, error: Error, arguments: list[Any]) -> InternalError:
        case = make_case(
            f"From torch.compile: {self.name}", self._fusion, self._options, describe(arguments)
        )
        path = save(case)
        return InternalError(
            f"Fissure failed on {self.name}: {error}\n"
            f"The fusion is saved as {path}, without your data. `fissure replay {path}` runs it "
            f"again, and `fissure reduce {path} --out DIR` minimizes it for a bug report."
        )


def checking_indices(run: Boxed, fusions: list[CompiledFusion]) -> Boxed:
    """The host does not wait for a GPU, so a graph's next run reports an index out of range."""
    with_lookups = [fusion for fusion in fusions if fusion.has_lookups]

    def checked(inputs: list[Any]) -> Any:
        for fusion in with_lookups:
            fusion.check_indices()
        return run(inputs)

    return checked
