"""Finds the Python in a file as people save it: a script, a log, a session or a whole thread.

Fences are often missing, nested or labelled wrongly, so they are not believed. The parser decides
what is Python, one statement at a time.
"""

import ast
import codecs
import keyword
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from fissure._importer.paste import can_start_a_statement, cleaned_lines, indentation
from fissure.errors import UserError

_LIMIT = 64 << 20
_MOST_STRAY_LINES = 16  # In one statement.

_TOKEN = re.compile(r"""#.*|\"\"\"|'''|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|[][(){}]""")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_NEVER_IN_BRACKETS = re.compile(r"\s*(?:import|from|def|with|class) ")
_COMPOUND = re.compile(r"\s*(?:@|(?:def|class|with|if|for|while|try|async|match)\b)")
_CLAUSE = re.compile(r"\s*(?:elif|else|except|finally)\b")
_MEANT_AS_PYTHON = re.compile(
    r"\s*(?:def \w+\(|with .*\) as \w|for .* in .*:$|(?:[\w.]+, ?)*[\w.]+ = "
    r"|(?:fd|torch)\.[\w.]+\()"
)


@dataclass
class Source:
    """The statements have the line numbers of the file."""

    # Runs of statements with nothing between them. An exception ends only its own run.
    passages: list[list[ast.stmt]] = field(default_factory=list)
    # Of the statements that look like Python, and are not.
    errors: list[SyntaxError] = field(default_factory=list)


def read(path: Path) -> str:
    with path.open("rb") as file:
        raw = file.read(_LIMIT + 1)
    if len(raw) > _LIMIT:
        raise UserError(f"{path}: the script is past the limit of {_LIMIT >> 20} MiB")
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = raw.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse(text: str) -> Source:
    try:
        return Source([_with_effect(_parse(text))])
    except SyntaxError:
        lines = cleaned_lines(text)
    source = Source([[]])
    start = 0
    while start < len(lines):
        end, statements = start + 1, []
        if not _is_blank(lines[start]):
            if can_start_a_statement(lines[start]) or _is_meant_as_python(lines[start]):
                end = _end_of_statement(lines, start)
                statements = _statements_in(lines[start:end], start, source.errors)
            if not statements and source.passages[-1]:
                source.passages.append([])
        source.passages[-1] += statements
        start = end
    return source


def _parse(text: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except (ValueError, MemoryError, RecursionError) as error:
        raise SyntaxError(str(error)) from None


def _with_effect(statements: list[ast.stmt]) -> list[ast.stmt]:
    """A lone word and `Error: cause` are Python too, by accident."""

    def is_idle(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.AnnAssign):
            return statement.value is None
        calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
        return isinstance(statement, ast.Expr) and not any(calls)

    return [statement for statement in statements if not is_idle(statement)]


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _is_meant_as_python(line: str) -> bool:
    return bool(_MEANT_AS_PYTHON.match(line)) and not line.endswith(";")


def _statements_in(lines: list[str], offset: int, errors: list[SyntaxError]) -> list[ast.stmt]:
    """Leaves out any lines of a log that came between those of the statement."""
    margin = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
    lines = [line.removeprefix(margin) for line in lines]
    if lines[0].endswith(";") and not _is_about_python(lines[0]):
        return []
    strays = 0
    while True:
        try:
            statements = _with_effect(_parse("\n".join(lines)))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if at > 0 and strays < _MOST_STRAY_LINES and _is_stray(lines[at]):
                lines[at], strays = "", strays + 1
                continue
            if any(map(_is_meant_as_python, lines)):
                error.lineno = offset + at + 1
                errors.append(error)
            return []
        return [ast.increment_lineno(statement, offset) for statement in statements]


def _is_about_python(line: str) -> bool:
    """Most lines that end in a semicolon are C++ or CUDA."""
    return bool(re.search(r"\b(?:import |fd\.|torch\.)", line))


def _is_stray(line: str) -> bool:
    """Two words in a row, or a word and a colon, as a message starts and hardly any Python does."""
    words = re.match(r"\s*(?:\[[^]]*\]:? *)*([\w./-]+)(?::|\s+\w)", line)
    return words is not None and not keyword.iskeyword(words[1])


def _end_of_line(lines: list[str], start: int) -> int:
    """The end of the logical line, which brackets, long strings and backslashes continue."""
    depth, quotes = 0, ""
    for at in range(start, len(lines)):
        line, position = lines[at], 0
        if at > start and (_FENCE.match(line) or (not quotes and _NEVER_IN_BRACKETS.match(line))):
            return at
        while token := (re.compile(quotes) if quotes else _TOKEN).search(line, position):
            position = token.end()
            if token[0] in ('"""', "'''"):
                quotes = "" if quotes else token[0]
            depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if depth <= 0 and not quotes and not line.endswith("\\"):
            return at + 1
    return len(lines)


def _end_of_statement(lines: list[str], start: int) -> int:
    depth, end = indentation(lines[start]), _end_of_line(lines, start)
    if not _COMPOUND.match(lines[start]):
        return end
    is_decorated, at = lines[start].lstrip().startswith("@"), end
    while at < len(lines) and not _FENCE.match(line := lines[at]):
        if _is_blank(line) or _interrupts_a_block(lines, at, depth):
            at += 1
            continue
        goes_on = indentation(line) == depth and (is_decorated or _CLAUSE.match(line))
        if indentation(line) <= depth and not goes_on:
            break
        is_decorated = line.lstrip().startswith("@") and indentation(line) == depth
        at = end = _end_of_line(lines, at)
    return end


def _interrupts_a_block(lines: list[str], at: int, depth: int) -> bool:
    following = lines[at + 1] if at + 1 < len(lines) else ""
    is_inside = indentation(following) > depth and not lines[at].endswith(":")
    return is_inside and _is_stray(lines[at]) and not can_start_a_statement(lines[at])
