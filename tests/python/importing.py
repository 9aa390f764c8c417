"""What the tests of `fissure import` share."""

import contextlib
import io
import tempfile
from pathlib import Path

import fissure
from fissure._importer.__main__ import main
from fissure._importer.confinement import landlock_version

DEFINITION = """\
import torch
from nvfuser import FusionDefinition, DataType

with FusionDefinition() as fd:
    a = fd.define_tensor(symbolic_sizes=[-1, -1], contiguity=[False, False])
    b = fd.define_tensor(symbolic_sizes=[-1, -1], contiguity=[False, False])
    fd.add_output(fd.ops.add(a, b))
"""
SCRIPT = DEFINITION + "fd.execute([torch.randn(2, 3, device='cuda:0'), torch.ones(2, 3).cuda()])\n"

# Confined wherever the kernel can, as a user's import is.
USUAL_OPTIONS = [] if landlock_version() else ["--trust"]


def run(script, out, options=USUAL_OPTIONS):
    """The exit status, and what went to stderr."""
    with contextlib.redirect_stderr(io.StringIO()) as told:
        return main([str(script), "--out", str(out), *options]), told.getvalue()


def _import(source, options):
    with tempfile.TemporaryDirectory() as folder:
        script, out = Path(folder, "script.py"), Path(folder, "out.fusion")
        script.write_bytes(source if isinstance(source, bytes) else source.encode())
        status, told = run(script, out, options)
        assert status == (0 if out.exists() else 2), told
        return out.read_text() if out.exists() else None, told


def imported(source, note=None, options=USUAL_OPTIONS):
    """The text of the case. Without `note` nothing may be noted, so a script's asserts count."""
    case, told = _import(source, options)
    assert case is not None, told
    assert note in told if note else "note:" not in told, told
    fissure.Case(case)
    return case


def complaint(source, options=USUAL_OPTIONS):
    case, told = _import(source, options)
    assert case is None
    return told
