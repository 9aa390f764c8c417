"""What triage asks of a target beside running cases, through fuzz/campaign/inspector.h."""

import contextlib
import ctypes
import functools
import os
import runpy
import sys
from pathlib import Path

from fissure.targets import Target, _coverage, _expected
from fissure.targets._channel import Message


def print_native_stack_on_crash() -> None:
    with contextlib.suppress(OSError):  # An interpreter with another C library can't load it.
        library = ctypes.CDLL(str(Path(__file__).with_name("libnative_stack.so")))
        library.fissure_print_stack_on_crash()


class Inspector:
    """Each public method answers the question of its name."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._switched_off = contextlib.ExitStack()

    def answer(self, question: Message) -> Message:
        try:
            return {"answer": getattr(self, question["ask"])(*question["with"])}
        except Exception as error:
            return {"error": f"{type(error).__name__}: {error}"}

    def name(self) -> str:
        return self._target.name

    def switches(self) -> list[str]:
        return list(self._target.switches())

    def switch_off(self, names: list[str]) -> None:
        """And all others on again."""
        self._switched_off.close()
        switches = self._target.switches()
        for name in names:
            if name not in switches:
                raise LookupError(f"the target has no switch {name!r}, only {list(switches)}")
            self._switched_off.enter_context(switches[name])

    def patch(self, file: str) -> None:
        runpy.run_path(file)

    def start_trace(self) -> None:
        self._spectrum.start()

    def stop_trace(self, failed: bool | None) -> None:
        self._spectrum.stop(failed)

    def suspects(self) -> list[str]:
        return self._spectrum.suspects()

    def with_expected_values(self, script: str) -> str:
        return _expected.written_into(script)

    @functools.cached_property
    def _spectrum(self) -> _coverage.Spectrum:
        own = type(self._target).__module__
        names = [*self._target.packages, *([] if own.startswith("fissure.") else [own])]
        places: list[str] = []
        for module in filter(None, map(sys.modules.get, names)):
            folders = [os.path.join(folder, "") for folder in getattr(module, "__path__", ())]
            places += folders or [module.__file__ or module.__name__]
        return _coverage.Spectrum(places, self._target.rules())
