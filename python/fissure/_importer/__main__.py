"""The command line of `fissure import`."""

import argparse
import contextlib
import datetime
import functools
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from fissure import _C
from fissure._importer import destination, programs, sandbox, session, source
from fissure.errors import Error, UserError


def _import(
    script: Path,
    out: Path,
    as_of: datetime.date | None,
    trust: bool,
    granted: Sequence[Path],
    python: Path | None,
) -> None:
    text = None if programs.is_exported(script) and script.stat() else source.read(script)
    if out.exists() and out.samefile(script):
        raise UserError(f"{script}: --out names the script itself")
    destination.check(out)
    for path in granted:
        path.stat()  # A misspelt one would only show as the script's own failure.
    cwd = Path.cwd()
    if text is None or programs.is_for_pytorch(text):
        other = programs.Interpreter(python) if python else None
        granted = [*granted, *(other.places if other else [])]
        record = functools.partial(programs.record, script, cwd, text, other)
    else:
        record = functools.partial(session.record, script, cwd, text, as_of, confined=not trust)
    with contextlib.chdir(cwd):  # A trusted script may leave it.
        texts = record() if trust else sandbox.run(record, script, granted)
    cases = [_C.Case.parse(text, "the recorded case").without_needless_types() for text in texts]
    paths = destination.paths_for(out, len(cases))
    destination.write(paths, [case.text() for case in cases])
    for path, case in zip(paths, cases, strict=True):
        ops, calls = case.op_count(), case.call_count()
        print(f"{path}: {ops} op{'s' * (ops != 1)}, {calls} call{'s' * (calls != 1)}")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="fissure import",
        description="Records an nvFuser script, what a PyTorch script passes to torch.compile, or "
        "an ExportedProgram (.pt2) as a case. It needs no GPU, and the script may be "
        "part of a pasted log or thread. This runs the script, confined: it has no network, "
        "reads none of your files, and writes only to a scratch folder.",
    )
    parser.add_argument("script", type=Path)
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="CASE",
        help="the new file to write; further cases go beside it, numbered from 2",
    )
    parser.add_argument(
        "--as-of",
        type=datetime.date.fromisoformat,
        metavar="YYYY-MM-DD",
        help="when the script was written, for calls whose meaning changed in 2023",
    )
    parser.add_argument(
        "--read",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a file or folder that the script may read; may be repeated",
    )
    parser.add_argument(
        "--trust", action="store_true", help="run the script unconfined, with all your rights"
    )
    parser.add_argument(
        "--python",
        type=Path,
        metavar="PATH",
        help="the interpreter for a PyTorch script (Fissure's own)",
    )
    arguments = parser.parse_args(argv)
    try:
        _import(
            arguments.script,
            arguments.out,
            arguments.as_of,
            arguments.trust,
            arguments.read,
            arguments.python,
        )
    except OSError as error:
        print(f"{error.filename or arguments.out}: {error.strerror}", file=sys.stderr)
        return 2
    except Error as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    # So that either signal ends the script and removes its scratch folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        print("stopped; nothing was written", file=sys.stderr)
        sys.exit(2)
