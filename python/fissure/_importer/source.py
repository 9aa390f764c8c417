"""Reading a script as people save it: from any editor, or still inside its Markdown fence."""

import codecs
import re
import textwrap
from pathlib import Path
from types import CodeType

from fissure.errors import UserError

_LIMIT = 64 << 20
_FENCE = re.compile(
    r"^[ \t]*(?P<fence>`{3,}|~{3,})[ \t]*(?P<language>[^\s`]*)[^\n`]*\n"
    r"(?P<code>.*?)(?:^[ \t]*(?P=fence)[`~]*[ \t]*$|\Z)",
    re.MULTILINE | re.DOTALL,
)
_PYTHON_LINE = re.compile(r"^\s*(import \w|from [\w.]+ import |with \w|def \w|\w+ = |fd\.)", re.M)


def load(path: Path) -> CodeType:
    """The script, compiled so that its lines keep their numbers in the file."""
    with path.open("rb") as file:
        raw = file.read(_LIMIT + 1)
    if len(raw) > _LIMIT:
        raise UserError(f"the script is past the limit of {_LIMIT >> 20} MiB")
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = raw.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        return compile(text, str(path), "exec", dont_inherit=True)
    except SyntaxError:
        # A web page shows indentation as no-break spaces.
        code = _python_in(text.replace("\N{NO-BREAK SPACE}", " "))
    return compile(code, str(path), "exec", dont_inherit=True)


def _python_in(text: str) -> str:
    """The blocks that are marked as Python, or unmarked and like it; or all, if there is none."""
    code, position = "", 0
    while block := _FENCE.search(text, position):
        language = block["language"].lower()
        # nvFuser's error message has a fence of its own around its script.
        if not language and _FENCE.search(block["code"]):
            position = block.start("code")
            continue
        position = block.end()
        unmarked = not language and not block["code"].lstrip().startswith("Traceback")
        if language in ("py", "python", "python3") or (
            unmarked and _PYTHON_LINE.search(block["code"])
        ):
            code += "\n" * (text.count("\n", 0, block.start("code")) - code.count("\n"))
            code += textwrap.dedent(block["code"])
    return code or textwrap.dedent(text)
