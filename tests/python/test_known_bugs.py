"""The scripts beside the known bugs of torch.compile."""

import ast
import json
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

CORPUS = Path(__file__).parents[2] / "corpus"
BUGS = {
    (listing.parent / case).with_suffix(".py"): bug
    for listing in sorted(CORPUS.glob("inductor-*/known-bugs.json"))
    for bug in json.loads(listing.read_text())["bugs"]
    for case in bug.get("cases") or [bug["case"]]
}
SCRIPTS = list(BUGS)
each_script = pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)


@pytest.fixture(scope="module")
def _working_compiler():
    """Without this, a machine on which nothing compiles would make every script fail."""
    assert torch.compile(lambda x: x + 1, fullgraph=True)(torch.ones(2)).tolist() == [2, 2]


def test_every_script_is_listed():
    assert SCRIPTS
    assert sorted(SCRIPTS) == sorted(CORPUS.glob("inductor-*/*.py"))


@each_script
def test_a_script_is_short_and_imports_only_torch(script):
    text = script.read_text()
    imports = [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert [ast.unparse(node) for node in imports] == ["import torch"]
    assert len(text.splitlines()) <= 25


@each_script
@pytest.mark.usefixtures("_working_compiler")
def test_a_script_fails_only_when_it_compiles(script, monkeypatch):
    if script.parent.name == "inductor-cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    with monkeypatch.context() as eager:
        eager.setattr(torch, "compile", lambda function, **_: function)
        runpy.run_path(str(script))
    if torch.__version__.partition("+")[0] != "2.11.0":
        pytest.skip("the bugs are listed for torch 2.11.0, and a later one may have fixed them")
    if "torch 2.11.0" in BUGS[script].get("passes_in", []):
        pytest.skip("a later release has brought this bug")
    needs = re.search("^# Needs: (.+)", script.read_text(), re.MULTILINE)
    if needs and needs[1] != torch.backends.cpu.get_cpu_capability():
        pytest.skip(f"the bug is in torch's code for {needs[1]}")
    torch.compiler.reset()
    message = re.match("# Fails with: (.+)", script.read_text())[1]
    if message.startswith("SIG"):
        status = subprocess.run([sys.executable, script], check=False).returncode
        assert status == -signal.Signals[message]
    else:
        with pytest.raises(Exception, match=re.escape(message)):
            runpy.run_path(str(script))
