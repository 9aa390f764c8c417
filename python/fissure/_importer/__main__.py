"""The command line of `fissure import`."""

import argparse
import contextlib
import datetime
import os
import sys
import traceback
import types
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from unittest import mock

from fissure import _cache, compat
from fissure._graph import Fusion
from fissure._importer import source
from fissure._importer.recorder import Recorder
from fissure._importer.stage import Stage
from fissure._legacy import FusionCache
from fissure.errors import Error, UserError


@contextlib.contextmanager
def _as_main(module: types.ModuleType) -> Iterator[None]:
    previous, sys.modules["__main__"] = sys.modules["__main__"], module
    try:
        yield
    finally:
        sys.modules["__main__"] = previous


def _record(script: Path, as_of: datetime.date | None) -> list[Recorder]:
    """Runs the script, and gives a recorder for each distinct fusion that it calls."""
    code = source.load(script)
    stage = Stage()
    recorders: dict[Hashable, Recorder] = {}

    def recorder_for(fusion: Fusion) -> Recorder:
        return recorders.setdefault(fusion.key(), Recorder(fusion, stage))

    compat.install(as_of)
    FusionCache.reset()
    module = types.ModuleType("__main__")
    module.__file__ = str(script)
    with (
        mock.patch.multiple(sys, argv=[str(script)], path=[str(script.parent), *sys.path]),
        mock.patch.object(_cache, "make_executable", recorder_for),
        _as_main(module),
        stage.set(),
    ):
        try:
            exec(code, vars(module))
        except SystemExit as exit_:
            if exit_.code:
                raise UserError(f"the script exited with {exit_.code!r}") from None
    return [recorder for recorder in recorders.values() if recorder.calls]


def _write(path: Path, text: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and not path.is_file():
        path.write_bytes(text)
        return
    partial = path.with_name(f"{path.name}.{os.getpid()}.part")
    partial.write_bytes(text)
    partial.replace(path)


def _import(script: Path, out: Path, as_of: datetime.date | None) -> None:
    folder = Path.cwd()  # The script may leave it.
    if out.exists() and out.samefile(script):
        raise UserError("--out names the script itself")
    recorders = _record(script, as_of)
    if not recorders:
        raise UserError("the script executes no fusion; it needs a call of fd.execute(inputs)")
    cases = [recorder.case(b"Imported from " + os.fsencode(script.name)) for recorder in recorders]
    for number, case in enumerate(cases, 1):
        path = out if number == 1 else out.with_stem(f"{out.stem}-{number}")
        _write(folder / path, case.text())
        ops, calls = case.op_count(), case.call_count()
        print(f"{path}: {ops} op{'s' * (ops != 1)}, {calls} call{'s' * (calls != 1)}")


def _complaint(error: Exception, script: Path) -> str:
    """The cause, after the line of the script that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(script)]
    cause = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename == str(script):
        lines, cause = [error.lineno], f"this is not Python: {error.msg}"
    elif isinstance(error, OSError) and not lines:
        return f"{error.filename}: {error.strerror}"
    return f"{script}:{lines[-1]}: {cause}" if lines else f"{script}: {cause}"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="fissure import",
        description="Records an nvFuser script as a case. This RUNS the script, so import only "
        "what you trust. It needs no GPU, and the script may still be in a Markdown fence.",
    )
    parser.add_argument("script", type=Path)
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="CASE",
        help="the file to write; further fusions go beside it, numbered from 2",
    )
    parser.add_argument(
        "--as-of",
        type=datetime.date.fromisoformat,
        metavar="YYYY-MM-DD",
        help="when the script was written, for calls whose meaning changed in 2023",
    )
    arguments = parser.parse_args(argv)
    try:
        _import(arguments.script, arguments.out, arguments.as_of)
    except Exception as error:
        print(_complaint(error, arguments.script), file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
