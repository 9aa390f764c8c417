"""Known bugs, causes and exported tests, on small compilers with bugs of their own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SHIPPED = Path("corpus/inductor-cpu/known-bugs.json").absolute()
ON_MINE = ("--target=mine:Mine", "--device=cpu")
# An interpreter that is named imports no torch unless the target does, and so starts at once.
ON_SMALL = (*ON_MINE, f"--python={sys.executable}")

BROKEN = """
import ctypes
from fissure.targets import Target
from fissure.targets.inductor import Inductor

class Mine(Target):
    support, contract = Inductor.support, Inductor.contract

    def compile(self, program):
        fusion = program.torch_function()
        return lambda *inputs: {}
"""

# It negates, doubles or squares two numbers, and its peephole pass takes a square for a negation.
SMALL = """
import contextlib
from unittest import mock
from fissure.targets import NotSupported, Support, Target

OPS = {"neg(x0)": lambda x: -x, "add(x0, x0)": lambda x: x + x, "mul(x0, x0)": lambda x: x * x}

def square_cheaply(x):
    return -x

def peephole(x, squares):
    if squares:
        return square_cheaply(x)

class Mine(Target):
    name = "mine.compile"
    arrays = "numpy"
    support = Support(ops=["neg", "add", "mul"], dtypes=["f32"])

    def switches(self):
        nothing = mock.patch("mine.peephole", lambda *_: None)
        return {"idle": contextlib.nullcontext(), "peephole": nothing}

    def compile(self, program):
        found = [op for op in OPS if f"= {op}" in program.text]
        if not found or "t1" in program.text or "f32[2]" not in program.text:
            raise NotSupported

        def call(x):
            cheap = peephole(x, found[0].startswith("mul"))
            return [OPS[found[0]](x) if cheap is None else cheap]

        return call
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_case(name, op, layout=""):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(
        f"fissure 1\nx = input f32[2]\ny = {op}\noutput y\n"
        f"call\n x = [2] {layout} values(2, 3)\nend\n"
    )


@pytest.mark.parametrize(
    "call",
    ["fusion(*(x.clone() if hasattr(x, 'clone') else x for x in inputs))", "ctypes.string_at(0)"],
    ids=["drops-updates", "crashes"],
)
def test_the_shipped_list_does_not_hide_a_compiler_that_is_broken_throughout(fissure, call):
    Path("mine.py").write_text(BROKEN.format(call))
    case = SHIPPED.with_name("addition-reads-updated-input.fusion")
    fissure("replay", case, *ON_MINE, "--known", SHIPPED, status=1)


def test_a_report_names_the_pass_and_the_function(fissure):
    Path("mine.py").write_text(SMALL)
    write_case("square.fusion", "mul(x, x)")
    fissure("reduce", "square.fusion", *ON_SMALL, "--out=bug", status=1)
    report = Path("bug/report.md").read_text()
    assert report.startswith("# `x * x` gives wrong values under mine.compile\n")
    assert "**Passes without:** `peephole`" in report
    assert ("in square_cheaply`" in report) == (sys.version_info >= (3, 12))


def test_a_bug_that_a_listed_patch_fixes_is_known(fissure):
    Path("mine.py").write_text(SMALL)
    write_case("listed.fusion", "mul(x, x)", "offset=1")
    write_case("cases/square.fusion", "mul(x, x)")
    bug = {"signature": "squares", "cases": ["listed.fusion"], "patch": "fix.py"}
    Path("known.json").write_text(json.dumps({"version": 2, "bugs": [bug]}))
    words = ["fuzz", "--corpus=cases", *ON_SMALL, "--known=known.json"]
    Path("fix.py").write_text("import mine\nmine.square_cheaply = lambda x: x * x\n")
    fissure(*words, "--out=patched")
    Path("fix.py").write_text("")
    fissure(*words, "--out=unpatched", status=1)


def test_exported_tests_check_results_and_expect_known_bugs(fissure):
    Path("mine.py").write_text(SMALL)
    write_case("cases/square.fusion", "mul(x, x)")
    write_case("cases/negation.fusion", "neg(x)")
    bug = {"signature": "s", "link": "https://example.com/'1\"", "cases": ["square.fusion"]}
    Path("cases/known-bugs.json").write_text(json.dumps({"version": 2, "bugs": [bug]}))
    fissure("export", "cases", *ON_SMALL, "--out=test_mine.py")

    def run_tests():
        words = [sys.executable, "-B", "-m", "pytest", "-rx", "test_mine.py"]
        return subprocess.run(words, capture_output=True, text=True).stdout

    said = run_tests()
    assert "1 passed, 1 xfailed" in said
    assert bug["link"] in said
    Path("mine.py").write_text(SMALL.replace("x: -x", "x: x").replace("return -x", "return x*x"))
    assert "2 failed" in run_tests()
    assert "overwritten" in fissure("export", "cases", *ON_SMALL, "--out=mine.py", status=2).stderr
