"""Where in a compiler in Python to look for the cause of a failure.

The suspects are the rules that translate the failing case's ops, and the functions with lines that
failing cases run and similar passing cases don't.
"""

import collections
import contextlib
import contextvars
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import CodeType
from typing import Any

_Line = tuple[CodeType, int]
_NAMED_RULES, _NAMED_OTHERS = 3, 4
_WORKER = os.path.dirname(__file__)

# Python 3.12 has it. It reports each line once, so a traced run is hardly slower.
_monitoring: Any = getattr(sys, "monitoring", None)


_is_paused = contextvars.ContextVar("is_paused", default=False)


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    """For the fuzzer's own use of the compiler's packages, of which a failing case makes more."""
    token = _is_paused.set(True)
    try:
        yield
    finally:
        _is_paused.reset(token)


class Spectrum:
    def __init__(self, places: Sequence[str], rules: Iterable[Callable[..., Any]]) -> None:
        """The compiler's code is in these files and folders."""
        self._places = tuple(places)
        self._rules = {getattr(inspect.unwrap(rule), "__code__", None) for rule in rules}
        self._entered: dict[CodeType, int] = {}  # Rules that no other has called, in that order.
        self._current: set[_Line] = set()
        self._in_every_failing: set[_Line] | None = None
        self._in_any_passing: set[_Line] = set()
        self._tool = _free_tool()

    def start(self) -> None:
        if self._tool is None:
            return
        self._current = set()
        _monitoring.register_callback(self._tool, _monitoring.events.LINE, self._on_line)
        _monitoring.set_events(self._tool, _monitoring.events.LINE)
        _monitoring.restart_events()

    def stop(self, failed: bool | None) -> None:
        """With None, the run is left out."""
        if self._tool is None:
            return
        _monitoring.set_events(self._tool, 0)
        if failed:
            so_far = self._in_every_failing
            self._in_every_failing = self._current if so_far is None else so_far & self._current
        elif failed is not None:
            self._in_any_passing |= self._current

    def suspects(self) -> list[str]:
        """The rules, and then the other functions, the one with the most such lines first."""
        failing = self._in_every_failing or set()
        rules = [rule for rule in self._entered.items() if rule in failing][:_NAMED_RULES]
        lines: dict[CodeType, list[int]] = collections.defaultdict(list)
        for code, line in failing - self._in_any_passing if self._in_any_passing else ():
            if code not in dict(rules):
                lines[code].append(line)
        ranked = sorted(lines, key=lambda c: (-len(lines[c]), c.co_filename, c.co_firstlineno))
        others = [(code, min(lines[code])) for code in ranked[:_NAMED_OTHERS]]
        return [self._name(code, line) for code, line in rules + others]

    def _name(self, code: CodeType, line: int) -> str:
        place = next(place for place in self._places if code.co_filename.startswith(place))
        file = os.path.relpath(code.co_filename, os.path.dirname(place.rstrip(os.sep)))
        return f"{file}:{line} in {code.co_qualname.replace('.<locals>', '')}"

    def _on_line(self, code: CodeType, line: int) -> object:
        if _is_paused.get():
            return None
        # A module's and a class's own statements run once, when they are imported.
        is_function = code.co_flags & inspect.CO_OPTIMIZED
        file = code.co_filename
        if is_function and file.startswith(self._places) and not file.startswith(_WORKER):
            self._current.add((code, line))
            if code in self._rules and code not in self._entered:
                running = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]
                if len(self._rules.intersection(running)) == 1:
                    self._entered[code] = line
        return _monitoring.DISABLE


def _free_tool() -> int | None:
    for tool in range(6) if _monitoring else ():
        if _monitoring.get_tool(tool) is None:
            _monitoring.use_tool_id(tool, "fissure triage")
            return tool
    return None
