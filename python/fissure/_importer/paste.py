"""Takes off what terminals, logs and web pages add to a script. Every line keeps its number."""

import codeop
import html
import re
import warnings

# Stands for a line that is known to be no part of the script.
GAP = "```"

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_TYPOGRAPHY = str.maketrans(
    "\N{NO-BREAK SPACE}\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}"
    "\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}",
    " ''\"\"",
    "\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}",
)
# Lines that nearly every script has. What stands before one of them stands before all its lines.
_LANDMARK = re.compile(
    r"import torch\b|from nvfuser[\w.]* import |def \w+\((?:self|fd)\b"
    r"|with [\w.]*FusionDefinition\("
)
_LONGEST_MARGIN = 200
_MOST_MARGINS = 16
_PROMPTS = r"(?:>>>|In \[\d*\]:|\(Pdb\))"
_CONTINUATIONS = r"\.\.\.:?"
_PROMPT = re.compile(rf"\s*(?:(?P<first>{_PROMPTS})|{_CONTINUATIONS})(?: |$)")
_LAST_PROMPT = re.compile(rf"(?:{_PROMPTS}|{_CONTINUATIONS})\s*$")
_TRACEBACK = re.compile(r'\s*(?:Traceback \(most recent call|File ".*", line \d+)')
_QUOTES_NEXT_LINE = re.compile(r"\S+\.py:\d+: (?:in \S+$|\w*Warning)")
_FAILING_LINE = re.compile(r"^>(?=    )|^>(?=   \S)")  # As pytest marks it.


def cleaned_lines(text: str) -> list[str]:
    text = _COLOUR.sub("", text).translate(_TYPOGRAPHY)
    if "&gt;" in text or "&quot;" in text or "&#39;" in text:
        text = html.unescape(text)
    lines = _without_tracebacks(_without_prompts(_without_margins(text.split("\n"))))
    return [_FAILING_LINE.sub(" ", line.rstrip().rstrip("`") or line) for line in lines]


def indentation(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs())


def can_start_a_statement(line: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            codeop.compile_command(line.strip(), symbol="exec")
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return False
    return True


def _without_margins(lines: list[str]) -> list[str]:
    """A margin is a log's timestamp or rank, a line number, a quote's `>` or a diff's `+`."""
    margins: set[str] = set()
    for line in lines:
        landmark = _LANDMARK.search(line, 0, _LONGEST_MARGIN)
        before = _LAST_PROMPT.sub("", line[: landmark.start()]) if landmark else ""
        if before.strip() and len(margins) < _MOST_MARGINS and not can_start_a_statement(line):
            words = map(re.escape, re.split(r"\s*\d+", before.strip()))
            is_a_word = before[-1].isspace() and before.strip() != "+"
            margins.add(r"\s*\d+".join(words) + (r"(?!\S)" if is_a_word else ""))
    if not margins:
        return lines
    margin = re.compile("|".join(sorted(margins, key=lambda m: (-len(m), m))))
    # A space stays, as the other lines of a diff have one.
    return [
        " " + line.lstrip()[found.end() :] if (found := margin.match(line.lstrip())) else line
        for line in lines
    ]


def _without_prompts(lines: list[str]) -> list[str]:
    """What follows a prompt's lines is their output, up to a blank line or a fence."""
    typed, in_session = [], False
    for line in lines:
        prompt = _PROMPT.match(line)
        if prompt and (prompt["first"] or in_session):
            typed.append(line[prompt.end() :])
            in_session = True
        else:
            in_session &= bool(line.strip()) and not line.lstrip().startswith(("```", "~~~"))
            typed.append(GAP if in_session else line)
    return typed


def _without_tracebacks(lines: list[str]) -> list[str]:
    """They quote lines of the script, which must not run again."""
    kept, depth, is_quoted = [], None, False
    for line in lines:
        if depth is None or indentation(line) <= depth or not line.strip():
            depth = indentation(line) if _TRACEBACK.match(line) else None
        kept.append(GAP if depth is not None or (is_quoted and indentation(line)) else line)
        is_quoted = bool(_QUOTES_NEXT_LINE.match(line))
    return kept
