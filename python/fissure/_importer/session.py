"""Runs a report's Python with recorders in the compiler's place, and gives its cases."""

import __future__

import ast
import contextlib
import datetime
import functools
import os
import re
import socket
import sys
import traceback
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from fissure import _cache, _definition, _ops, compat
from fissure._importer import inputs, source, surroundings, uncalled
from fissure._importer.definition import ImportOps, NotedFusion
from fissure._importer.destination import HEADING
from fissure._importer.languages import other_language
from fissure._importer.recorder import Recorder
from fissure._importer.stage import Stage
from fissure._legacy import FusionCache
from fissure.errors import Error, UserError

_MOST_NOTES = 5
_DENIED = re.compile(r"Permission denied|Operation not permitted")


def record(
    script: Path, cwd: Path, text: str, as_of: datetime.date | None, confined: bool
) -> list[bytes]:
    """The text of a case for each distinct fusion. Raises UserError if there is none."""
    session = _Session(script, cwd / script, text, confined)
    compat.install(as_of)
    FusionCache.reset()
    with session.patched():
        session.run()
    return session.cases()


class _Session:
    def __init__(self, script: Path, location: Path, text: str, confined: bool) -> None:
        self._script, self._text, self._confined = script, text, confined
        self._source = source.parse(text)
        is_direct = re.search(r"nvfuser_direct|\btv0 = fd\.", text)
        self._dialect = "nvfuser_direct" if is_direct else "nvfuser"
        self._module = types.ModuleType("__main__")
        self._module.__file__ = str(location)
        self._folder = str(location.parent)
        self._stage = Stage()
        self._recorders: dict[Hashable, Recorder] = {}
        self._fusions: dict[Hashable, NotedFusion] = {}  # Those whose definition is complete.
        self._defined: list[uncalled.Defined] = []
        self._failed_imports: dict[str, ImportError] = {}  # By the name that they would bind.
        self._errors: list[BaseException] = [*self._source.errors]

    @contextlib.contextmanager
    def patched(self) -> Iterator[None]:
        leave = _definition.FusionDefinition.__exit__

        def leave_and_note(fd: Any, kind: type[BaseException] | None, *rest: object) -> None:
            leave(fd, kind, *rest)
            if kind is None:
                self._fusions.setdefault(fd.fusion.key(), fd.fusion)

        with (
            mock.patch.multiple(sys, argv=[str(self._script)], path=[self._folder, *sys.path]),
            mock.patch.object(_cache, "make_executable", self._recorder_for),
            mock.patch.object(_definition, "Fusion", NotedFusion),
            mock.patch.object(_definition.FusionDefinition, "__exit__", leave_and_note),
            mock.patch.object(_ops, "Operators", ImportOps),
            _with_modules({"__main__": self._module, **surroundings.modules()}),
            contextlib.redirect_stdout(sys.stderr),
            self._stage.set(),
        ):
            yield

    def _recorder_for(self, fusion: NotedFusion) -> Recorder:
        if (key := fusion.key()) not in self._recorders:
            self._recorders[key] = Recorder(fusion, self._stage)
        return self._recorders[key]

    def _called(self) -> list[Recorder]:
        return [recorder for recorder in self._recorders.values() if recorder.calls]

    # Running.

    def run(self) -> None:
        """The script; if that calls no fusion, its tests; and if they don't, its definitions."""
        scope = vars(self._module)
        statements = [statement for passage in self._source.passages for statement in passage]
        used = set[str]().union(*map(uncalled.names_in, statements))
        for name in _variables_in(statements):
            if (meaning := surroundings.meaning_of(name, self._dialect)) is not None:
                scope[name] = meaning
        # The body of a definition, pasted without its first line.
        loose = None
        if any(map(_declares_an_input, statements)):
            loose = scope["fd"] = surroundings.meaning_of("FusionDefinition", self._dialect)()
            loose.__enter__()
        for passage in self._source.passages:
            self._attempt(functools.partial(self._run_passage, passage))
        if not self._called():
            for test in uncalled.tests(self._defined, used, self._dialect):
                self._attempt(test)
        # A script that failed would have made other calls, unless it only lacks their inputs.
        if not self._called() and all(isinstance(error, NameError) for error in self._errors):
            if loose is not None and not self._errors:
                loose.__exit__(None)
            self._call_definitions()

    def _attempt(self, step: Callable[[], object]) -> None:
        try:
            step()
        except SystemExit as exit_:
            if exit_.code:
                self._errors.append(exit_)
        except Exception as error:
            self._errors.append(error)

    def _run_passage(self, passage: list[ast.stmt]) -> None:
        for statement in passage:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                self._import(statement)
            else:
                self._execute(statement)
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                self._defined.append((statement, vars(self._module)[statement.name]))

    def _execute(self, statement: ast.stmt) -> None:
        lazy = __future__.annotations.compiler_flag  # So annotations need no imports.
        code = compile(ast.Module([statement], []), str(self._script), "exec", lazy, True)
        exec(code, vars(self._module))

    def _import(self, statement: ast.Import | ast.ImportFrom) -> None:
        """An import that fails matters only once its name is used."""
        for alias in [*statement.names]:
            statement.names = [alias]
            try:
                self._execute(statement)
            except ImportError as error:
                self._failed_imports[alias.asname or alias.name.partition(".")[0]] = error

    def _call_definitions(self) -> None:
        if not self._fusions:
            for define in uncalled.definitions(self._defined, self._dialect):
                self._attempt(define)
        fusions = [f for f in self._fusions.values() if f.outputs or f.updates]
        given = vars(self._module).get("inputs")
        for fusion in fusions:
            if len(fusions) == 1 and isinstance(given, list | tuple):
                self._attempt(functools.partial(self._call_with, fusion, given))
            else:
                self._attempt(functools.partial(self._call_with_made_up_inputs, fusion))

    def _call_with(self, fusion: NotedFusion, given: Sequence[Any]) -> None:
        _note("the script executes no fusion, so its definition is called with its `inputs`")
        self._recorder_for(fusion).execute(given)

    def _call_with_made_up_inputs(self, fusion: NotedFusion) -> None:
        recorder = self._recorder_for(fusion)
        for guess in inputs.guesses(fusion):
            if (refusal := recorder.refusal_of(guess)) is None:
                _note("the script executes no fusion, so inputs are made from the declared shapes")
                recorder.execute(guess)
                return
        raise UserError(
            "the script executes no fusion, and sizes that suit its definition could not be found "
            f"({refusal}); add a call of fd.execute(inputs)"
        )

    # The outcome.

    def cases(self) -> list[bytes]:
        if not (called := self._called()):
            raise UserError(self._why_there_is_no_case())
        for error in self._errors[:_MOST_NOTES]:
            _note(self._complaint(error))
        if len(self._errors) > _MOST_NOTES:
            _note(f"and {len(self._errors) - _MOST_NOTES} more errors")
        heading = HEADING + os.fsencode(self._script.name)
        try:
            return [recorder.case(heading).text() for recorder in called]
        except Error as error:
            raise UserError(self._complaint(error)) from None

    def _why_there_is_no_case(self) -> str:
        if advice := other_language(self._text):
            return f"{self._script}: {advice}"
        if not self._errors:
            return (
                f"{self._script}: there is no fusion in it; an nvFuser script has a "
                "`with FusionDefinition() as fd:` block, or a function that takes `fd`"
            )
        # A name is mostly missing because of another error, or in a line that someone quotes.
        causes = [error for error in self._errors if not isinstance(error, NameError)]
        ours = [error for error in causes if isinstance(error, Error)]
        broken = [error for error in causes if isinstance(error, SyntaxError)]
        return self._complaint((ours or broken or causes or self._errors)[0])

    def _complaint(self, error: BaseException) -> str:
        """The cause, after the line of the script that led to it."""
        if isinstance(error, NameError):
            error = self._failed_imports.get(error.name or "") or error
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == str(self._script)]
        named = f"{type(error).__name__}: {error}".removesuffix(": ")
        cause = str(error) if isinstance(error, Error) else named
        if isinstance(error, SystemExit):
            cause = f"the script exited with {error.code!r}"
        elif isinstance(error, SyntaxError) and not lines:
            lines, cause = [error.lineno or 1], f"this is not Python: {error.msg}"
        elif self._confined and _is_denial(error):
            cause += (
                "\nThe script is confined: it has no network, writes only to a scratch folder, and "
                "reads only those of your files that --read names.\n"
                "If you have read it and it needs more, pass --trust."
            )
        return f"{self._script}:{lines[-1]}: {cause}" if lines else f"{self._script}: {cause}"


@contextlib.contextmanager
def _with_modules(modules: dict[str, Any]) -> Iterator[None]:
    """Unlike mock.patch.dict, this keeps what is imported meanwhile."""
    previous = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)
    try:
        yield
    finally:
        for name in modules:
            sys.modules.pop(name, None)
        sys.modules.update(previous)


def _variables_in(statements: list[ast.stmt]) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _declares_an_input(statement: ast.stmt) -> bool:
    names = uncalled.names_in(statement) if isinstance(statement, ast.Assign) else set()
    return "fd" in names and not names.isdisjoint({"define_tensor", "from_pytorch"})


def _is_denial(error: BaseException) -> bool:
    """Libraries wrap the kernel's answer in errors of their own."""
    told = "".join(traceback.format_exception(error, limit=0))
    return bool(_DENIED.search(told)) or socket.gaierror.__name__ in told


def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)
