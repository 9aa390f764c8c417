"""Each page's blocks run in order in a scratch folder, as a reader would run them."""

import ast
import contextlib
import functools
import io
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from manual import PAGES, ROOT, blocks_of, name_of

import fissure

NEVER_RUN = {"hours", "venv", "gpu", "checkout", "excerpt"}
MARKS = NEVER_RUN | {"slow", "file", "status", "output", "sample"}
# Printed only where a target takes seconds to start, as on a busy machine.
WAITING = re.compile(r"^\d.*  starting \S+\n", re.MULTILINE)


def matches(shown, printed):
    """`...` stands for any text, and a line that has nothing else may also stand for no line."""
    pattern = "".join(
        r"(?:.*\n)?" if line == "..." else ".*?".join(map(re.escape, line.split("..."))) + r"\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed, re.DOTALL) is not None


def shell(script):
    words = ["bash", "-euo", "pipefail", "-c", script]
    return subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def run_commands(block):
    for command, shown in block.commands():
        result = shell(command)
        context = f"{block.place}: {command}\n{result.stdout}"
        assert result.returncode in (0, int(block.marks.get("status", 0))), context
        if shown is not None and "sample" not in block.marks:
            assert matches(shown, WAITING.sub("", result.stdout)), context


@functools.cache
def complaint_about(arguments):
    """The command checks all its options before it stops at an unknown one."""
    words = ["fissure", *arguments, "--parse-only"]
    error = subprocess.run(words, capture_output=True, text=True).stderr
    return (
        None
        if re.search(r"(was not expected|unrecognized arguments): --parse-only$", error, re.M)
        else error
    )


@functools.cache
def make_targets():
    return re.findall(
        r"^([\w-]+):", shell(f"cat {ROOT}/Makefile {ROOT}/*/*.mk {ROOT}/*/*/*.mk").stdout, re.M
    )


def check_options(block):
    for script, _ in block.commands():
        for arguments in re.findall(r"\bfissure ([a-z][^#'\n]*)", script):
            complaint = complaint_about(tuple(shlex.split(arguments)))
            assert complaint is None, f"{block.place}: {complaint}"
        for target in re.findall(r"\bmake ([a-z-]+)", script):
            assert target in make_targets(), block.place
        for file, arguments in re.findall(r"python (benchmarks/\S+)(.*)", script):
            source = (ROOT / file).read_text()
            for option in re.findall(r"--[a-z][\w-]*", arguments):
                assert f'"{option}"' in source, f"{block.place}: {file} has no {option}"


@pytest.mark.filterwarnings("ignore:.*simulator")
@pytest.mark.parametrize("page", [p for p in PAGES if any(blocks_of(p))], ids=name_of)
def test_the_examples_work(page, tmp_path, monkeypatch, pytestconfig):
    monkeypatch.chdir(tmp_path)
    not_run = NEVER_RUN if pytestconfig.getoption("slow") else NEVER_RUN | {"slow"}
    variables, printed = {}, io.StringIO()
    for block in blocks_of(page):
        assert block.marks.keys() <= MARKS, block.place
        if block.language == "fusion":
            fissure.Case(block.text)
        elif block.language == "python":
            ast.parse(block.text, block.place)

        if "file" in block.marks:
            (tmp_path / block.marks["file"]).write_text(block.text)
        elif block.marks.keys() & not_run:
            continue
        elif "output" in block.marks:
            assert matches(block.text, printed.getvalue()), f"{block.place}\n{printed.getvalue()}"
        elif block.language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile(block.text, block.place, "exec"), variables)
        else:
            run_commands(block)


def test_examples_that_are_not_always_run_have_valid_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = [b for page in PAGES for b in blocks_of(page) if b.marks.keys() & {*NEVER_RUN, "slow"}]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check_options, blocks))


def test_stale_examples_would_be_noticed():
    assert matches("a\n...\nb ... d", "a\nb c d\n")
    assert not matches("a\n...\nb", "a\nb\nc\n")
    assert "--tiem" in complaint_about(("fuzz", "--tiem", "8h"))
