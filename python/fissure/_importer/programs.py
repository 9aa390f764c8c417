"""Imports a PyTorch script or an ExportedProgram, under this interpreter or another."""

import ast
import contextlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from fissure._importer import readable, source
from fissure.errors import UserError

_COMPILES = re.compile(
    r"\btorch\s*\.\s*(compile|export)\b|\bfrom\s+torch(\.export)?\s+import\b.*\b(compile|export)\b|(?<!\bre)\.compile\("
)
_NVFUSER = re.compile(r"\bFusionDefinition\b|\bfd\.(ops|define_tensor)\b")


def is_exported(path: Path) -> bool:
    return path.suffix.lower() == ".pt2"


def is_for_pytorch(text: str) -> bool:
    return _COMPILES.search(text) is not None and _NVFUSER.search(text) is None


def _users_environment() -> dict[str, str]:
    """Without what the command has added for Fissure's own torch and package."""
    environment = dict(os.environ)
    added = {
        "LD_LIBRARY_PATH": environment.get("FISSURE_LIBRARY_PATH", ""),
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    for name, start in added.items():
        if rest := environment.pop(name, "").removeprefix(start).removeprefix(":"):
            environment[name] = rest
    return environment


def _passages(text: str) -> list[str]:
    """The Python in a script or a pasted thread, with the line numbers of the file."""
    with contextlib.suppress(SyntaxError):
        ast.parse(text)
        return [text]
    passages = []
    for statements in source.parse(text).passages:
        lines: list[str] = []
        for statement in statements:
            lines += [""] * (statement.lineno - 1 - len(lines)) + ast.unparse(statement).split("\n")
        passages.append("\n".join(lines))
    return passages


class Interpreter:
    """Another than this one. It is asked where it lies before anything is confined."""

    def __init__(self, given: Path) -> None:
        self._program = given / "bin/python" if given.is_dir() else given
        facts = "[sys.executable, sys.prefix, sys.base_prefix, sys.path]"
        question = f"import json, sys; print(json.dumps({facts}))"
        answer = self.run("-c", question, stdout=subprocess.PIPE)
        if answer.returncode:
            raise UserError(f"{given} is no Python that starts")
        self._program, prefix, base, path = json.loads(answer.stdout)
        self.places = [
            Path(self._program),
            Path(prefix, "pyvenv.cfg"),
            Path(prefix, "lib"),
            Path(base, "lib"),
            *readable.package_folders(path),
        ]

    def run(self, *arguments: str | Path, **streams: Any) -> "subprocess.CompletedProcess[bytes]":
        return subprocess.run(
            [self._program, *arguments], env=_users_environment(), check=False, **streams
        )


def record(script: Path, cwd: Path, text: str | None, other: Interpreter | None) -> list[bytes]:
    passages = None if text is None else _passages(text)
    if other is None:
        from fissure._importer.pytorch import session

        return session.record(script, cwd / script, passages)
    request = json.dumps([str(script), str(cwd / script), passages]).encode()
    with tempfile.NamedTemporaryFile("r") as answer:
        other.run(Path(__file__).with_name("pytorch") / "foreign.py", answer.name, input=request)
        reply = json.loads(answer.read() or "null")
    if not isinstance(reply, list):
        raise UserError(reply or f"{script}: its interpreter ended before anything was recorded")
    return [case.encode() for case in reply]
