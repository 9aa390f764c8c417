"""Slow cases through the command, on a target that sets the clock itself."""

import re

TARGET = """
import time

from fissure.targets import Target

real, spent = time.perf_counter, 0


class SlowCosine(Target):
    def compile(self, program):
        time.perf_counter = lambda: real() + spent

        def call(*inputs):
            global spent
            spent += 3600 if "cos(" in program.text else -3600
            return []

        return call
"""

CASE = """fissure 1
x = input f32[2048, 1024]
a = neg(x)
b = cos(a)
output b
style speed_limit = "{limit}"
call
  x = [2048, 1024] uniform(0, 1)
end
"""


def test_a_slow_case_reduces_at_its_size_to_a_repro_that_fails(fissure, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "clocked.py").write_text(TARGET)
    (tmp_path / "a.fusion").write_text(CASE.format(limit="4x floor"))
    options = "--target=clocked:SlowCosine", "--device=cpu", "--jobs=1"
    result = fissure("reduce", tmp_path / "a.fusion", *options, "--out", tmp_path / "r", status=1)
    reduced = (tmp_path / "r/case.fusion").read_text()
    assert re.findall(r"^t\d = (\w+)", reduced, re.MULTILINE) == ["cos"]
    assert "[2048, 1024]" in reduced
    assert 'speed_limit = "4x floor"' in reduced
    assert re.search(r"was run, and failed: AssertionError: .* for the floor", result.stdout)


def test_a_case_file_can_name_no_code_of_its_own_as_a_peer(fissure, tmp_path):
    (tmp_path / "a.fusion").write_text(CASE.format(limit="2x clocked:SlowCosine"))
    result = fissure("replay", tmp_path / "a.fusion", "--device=sim", status=2)
    assert "is no speed limit" in result.stderr
