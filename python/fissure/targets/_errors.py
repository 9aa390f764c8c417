"""An exception as a failure's message, whose first line holds nothing of the case."""

import re
import subprocess
import traceback
from pathlib import Path

from fissure.targets import Target

# The names of generated modules differ from case to case: a hash, or "<eval_with_key>.7".
_GENERATED = re.compile(r"^<|[0-9a-z]{32}")
_DIAGNOSTIC = re.compile(r"^.*?\berror: (.*)", re.MULTILINE)
_NAMES = re.compile(r"\u2018.*?\u2019|'.*?'| \{aka .*?\}|\d+")
_KEPT = 6000  # Of each end of a long message, such as one that quotes a whole kernel.


def explain(error: BaseException, target: Target) -> str:
    cause = error
    while inner := getattr(cause, "inner_exception", None) or cause.__cause__:
        cause = inner
    frames = traceback.extract_tb(cause.__traceback__ or error.__traceback__)
    file = Path(frames[-1].filename).name
    place = f"{'generated code' if _GENERATED.search(file) else file}:{frames[-1].name}"
    details = "".join(traceback.format_exception(cause, limit=-8, chain=False))
    if len(details) > 2 * _KEPT:
        details = f"{details[:_KEPT]}\n[...]\n{details[-_KEPT:]}"
    # All failures of a C++ compiler are raised in one place, and its first error tells them apart.
    output = cause.output if isinstance(cause, subprocess.CalledProcessError) else None
    output = output.decode(errors="replace") if isinstance(output, bytes) else output
    if diagnostic := _DIAGNOSTIC.search(output or ""):
        place = f"a compiler: {_NAMES.sub('_', diagnostic[1]).partition(';')[0]}"
        details += diagnostic.string[diagnostic.start() :][:2000]
    return f"{type(cause).__name__} in {target.place_of(cause) or place}\n{details}"


def reason_of(refusal: BaseException) -> str:
    """Short and without numbers, so that campaigns can count the calls declined for it."""
    lines = str(refusal).strip().splitlines() or ["no reason was given"]
    return re.sub(r"(?:\b|(?<=\b[a-zA-Z]))\d+", "N", lines[0])[:160]
