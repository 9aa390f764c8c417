"""Does the recording in a confined child process, from which nothing but text comes back."""

import contextlib
import json
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, NoReturn

from fissure._importer import confinement, readable
from fissure.errors import UserError

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LONGEST_LINE = 1 << 16
_MOST_CASES = 1000


def run(record: Callable[[], list[bytes]], script: Path, granted: Sequence[Path]) -> list[bytes]:
    """What `record` returns, or the UserError that it raises. It may also read `granted`."""
    if not confinement.landlock_version():
        raise UserError(
            f"{script} was not run, as this kernel can't confine it: that needs Landlock, which "
            "Linux has since 5.13 unless it is switched off or a container hides it. Read the "
            "script, and pass --trust to run it with all your rights"
        )
    places = [*readable.usual_places(), *(path.resolve() for path in (script, *granted))]
    scratch = Path(tempfile.mkdtemp(prefix="fissure-import-"))
    try:
        with tempfile.TemporaryFile("w+", errors="replace") as answer:
            status = _in_child(record, scratch, places, answer)
            answer.seek(0)
            return _cases_in(answer.read(), status, script)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _in_child(
    record: Callable[[], list[bytes]], scratch: Path, places: Sequence[Path], answer: IO[str]
) -> int:
    """Gives the exit status. Whatever the child has started ends with it."""
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        _be_the_child(record, scratch, places, answer, writer)
    os.close(writer)
    relay = threading.Thread(target=_relay, args=(reader,))
    try:
        relay.start()
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    finally:
        os.kill(child, signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        _, status = os.waitpid(child, 0)
    relay.join()
    return os.waitstatus_to_exitcode(status)


def _printable(text: str) -> str:
    """A stranger's text must not steer the terminal."""
    return _CONTROLS.sub(lambda control: f"\\x{ord(control[0]):02x}", text)


def _relay(reader: int) -> None:
    with open(reader, errors="replace") as output:
        while line := output.readline(_LONGEST_LINE):
            sys.stderr.write(_printable(line))


def _be_the_child(
    record: Callable[[], list[bytes]],
    scratch: Path,
    places: Sequence[Path],
    answer: IO[str],
    output: int,
) -> NoReturn:
    status = 1
    try:
        os.setsid()
        confinement.end_with_parent(signal.SIGKILL)
        _keep_only(answer.fileno(), output)
        _move_into(scratch)
        confinement.confine(scratch, places)
        try:
            json.dump({"cases": [case.decode("latin-1") for case in record()]}, answer)
        except UserError as error:
            json.dump({"complaint": str(error)}, answer)
        answer.flush()
        sys.stderr.flush()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _keep_only(answer: int, output: int) -> None:
    """A file that is open already is beyond Landlock, be it the terminal or a log."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.closerange(3, answer)
    os.closerange(answer + 1, 2**31 - 1)
    sys.stdout = sys.stderr = open(2, "w", buffering=1, errors="backslashreplace")  # noqa: SIM115


def _move_into(scratch: Path) -> None:
    """It links to the user's files, so that relative paths reach those that it may read."""
    with contextlib.suppress(OSError):
        for entry in Path.cwd().iterdir():
            (scratch / entry.name).symlink_to(entry)
    os.chdir(scratch)
    os.environ.update(TMPDIR=str(scratch), XDG_CACHE_HOME=str(scratch), CUDA_VISIBLE_DEVICES="")
    tempfile.tempdir = str(scratch)


def _cases_in(answer: str, status: int, script: Path) -> list[bytes]:
    """The script may have written the answer itself, so nothing is taken for granted."""
    with contextlib.suppress(json.JSONDecodeError, RecursionError, UnicodeError):
        match json.loads(answer):
            case {"complaint": str(complaint)}:
                raise UserError(_printable(complaint))
            case {"cases": list(cases)} if len(cases) > _MOST_CASES:
                raise UserError(f"{script}: its fusions are past the limit of {_MOST_CASES}")
            case {"cases": list(cases)} if cases:
                return [str(case).encode("latin-1") for case in cases]
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    raise UserError(f"{script}: the script ended its process ({how}), so nothing was recorded")
