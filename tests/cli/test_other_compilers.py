"""Other compilers through the command, also under an interpreter without torch and Fissure."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

CASE = Path("corpus/regressions/update-keeps-target-strides.fusion").absolute()
FOREIGN = Path("build/foreign/bin/python").absolute()
CPU = "--device=cpu"

needs_foreign = pytest.mark.skipif(not FOREIGN.exists(), reason="needs what `make test` installs")

ON_NUMPY = """
import os, signal, subprocess, sys, threading, time
from fissure.targets import Call, Contract, NotSupported, Support, Target
{}
class Mine(Target):
    arrays = "numpy"
    support = Support(ops=["neg"], dtypes=["f32"], without=["updates", "aliased-outputs"])

    def compile(self, program):
        {}
"""


@pytest.fixture
def target(tmp_path, monkeypatch):
    """Writes a target whose `compile` has this body, and gives the options that name it."""

    def write(body, prelude=""):
        (tmp_path / "mine.py").write_text(ON_NUMPY.format(prelude, body))
        monkeypatch.chdir(tmp_path)
        return (
            "--target=mine:Mine",
            CPU,
            f"--python={FOREIGN if FOREIGN.exists() else sys.executable}",
        )

    return write


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(pid):
    try:
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_a_target_that_crashes_leaves_its_stack_and_its_last_words(fissure, target):
    options = target("os.write(2, b'the heap is corrupt'); os.abort()")
    said = fissure("replay", CASE, *options, status=1).stdout
    assert "the heap is corrupt" in said
    assert 'mine.py", line 10 in compile' in said
    assert "at abort (libc.so" in said


def test_the_replay_script_finds_a_target_in_the_folder_of_the_run(fissure, command, target):
    fissure("reduce", CASE, *target("raise ValueError('no')"), "--out=bug", status=1)
    path = f"{command.parent}:{os.environ['PATH']}"
    replay = subprocess.run(
        ["sh", "replay.sh"], cwd="bug", env={**os.environ, "PATH": path}, check=False
    )
    assert replay.returncode == 1


def test_promoting_a_finding_without_a_cause_says_how_to_record_it(fissure, target):
    fissure("reduce", CASE, *target("raise ValueError('no')"), "--out=bug", status=1)
    assert "relist" not in fissure("promote", "bug", "--known=whole/bugs.json").stdout
    Path("bug/case.evidence.json").unlink()
    assert "fissure relist" in fissure("promote", "bug", "--known=cut/bugs.json").stdout


def test_a_target_that_hangs_leaves_its_stack(fissure, target):
    said = fissure("replay", CASE, *target("time.sleep(1000)"), "--timeout=2s", status=1).stdout
    assert "hang in call 0" in said
    assert 'mine.py", line 10 in compile' in said


def test_the_repro_of_a_hang_in_compiling_ends(fissure, target):
    options = target("time.sleep(1000)")
    fissure("reduce", CASE, *options, "--timeout=1s", "--time=6s", "--out=bug", status=1)
    result = subprocess.run([sys.executable, "bug/repro.py"], capture_output=True, timeout=120)
    assert b"Timeout" in result.stderr


def test_arrays_that_share_memory_are_seen_to(fissure, target):
    options = target("return lambda x: [-x] * 2")
    Path("two.fusion").write_text(
        "fissure 1\nx = input f32[2]\ny = neg(x)\nz = neg(x)\noutput y\noutput z\n"
        "call\n x = [2] values(1, 2)\nend\n"
    )
    said = fissure("replay", "two.fusion", *options, status=1).stdout
    assert "share memory" in said
    fissure("replay", "two.fusion", *target("return lambda x: [*(-x).repeat(2).reshape(2, 2).T]"))


def test_a_target_that_names_a_complex_dtype_is_given_it(fissure, target):
    options = target("return lambda x: [-x]")
    Path("mine.py").write_text(Path("mine.py").read_text().replace("f32", "c64"))
    Path("complex.fusion").write_text(
        "fissure 2\nx = input c64[2]\ny = neg(x)\noutput y\ncall\n x = [2] values(1, 2)\nend\n"
    )
    fissure("replay", "complex.fusion", *options)


def test_a_target_that_declines_everything_does_not_pass(fissure, target):
    options = target("raise NotSupported('no 3-d tensors')")
    result = fissure("fuzz", "--cases=5", "--out=out", *options, status=2)
    assert "no N-d tensors" in result.stderr
    assert "No new findings" not in result.stdout
    assert not json.loads(Path("out/summary.json").read_text())["features"]
    fissure("report", "out", "--out=merged", status=2)
    fissure("replay", CASE, *options, status=2)


def test_torch_compile_that_is_switched_off_does_not_pass(fissure, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    words = ["fuzz", "--target=inductor", CPU, "--cases=8", "--seed=1", "--out", tmp_path]
    assert "declined" in fissure(*words, status=2).stderr


def test_torch_compile_leaves_nothing_in_the_users_cache(fissure, tmp_path, monkeypatch):
    for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    fissure("replay", CASE, "--target=inductor", CPU)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_hung_target_and_its_files_go_with_the_command(command, target, tmp_path, how):
    options = target(
        "child = subprocess.Popen(['sleep', '1000'], start_new_session=True); "
        "open('pids', 'w').write(f'{os.getpid()} {os.getppid()} {child.pid}'); time.sleep(1000)",
        prelude="signal.signal(signal.SIGTERM, signal.SIG_IGN)",
    )
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    words = [command, "fuzz", "--jobs=1", "--out=out", *options]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(words, env=environment, start_new_session=True) as campaign:
        wait_for(lambda: Path("pids").exists() and Path("pids").read_text())
        assert list(scratch.iterdir())
        os.killpg(campaign.pid, how)
    assert campaign.returncode == (2 if how == signal.SIGINT else -how)
    wait_for(lambda: not any(map(is_alive, Path("pids").read_text().split())))
    wait_for(lambda: not list(scratch.iterdir()))


def test_a_target_that_starts_a_thread_on_import_has_it_in_each_worker(fissure, target):
    prelude = (
        "thread = threading.Thread(target=time.sleep, args=[1e6], daemon=True); thread.start()"
    )
    options = target("raise NotSupported(f'alive: {thread.is_alive()}')", prelude)
    assert "alive: True" in fissure("replay", CASE, *options, status=2).stdout


def test_an_interpreter_that_cannot_start_gives_its_own_error(fissure, tmp_path):
    broken = tmp_path / "python"
    broken.write_text("#!/bin/sh\necho 'libpython3.so: no such file' >&2; exit 127\n")
    broken.chmod(0o755)
    words = ["replay", CASE, "--target=inductor", CPU, "--python"]
    assert "libpython3.so: no such file" in fissure(*words, broken, status=2).stderr
    assert "No such file" in fissure(*words, tmp_path / "none", status=2).stderr


def test_an_activated_environment_that_is_not_in_use_is_pointed_out(fissure, target, monkeypatch):
    options = target("raise NotSupported")[:2]
    monkeypatch.setenv("VIRTUAL_ENV", "/their env")
    assert "--python '/their env/bin/python'" in fissure("replay", CASE, *options, status=2).stderr


def test_a_target_gets_none_of_fissures_library_paths(fissure, target, monkeypatch):
    monkeypatch.setenv("FISSURE_LIBRARY_PATH", "/our/torch:/our/nvrtc")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/our/torch:/our/nvrtc:/theirs")
    options = target("raise NotSupported('[' + os.environ['LD_LIBRARY_PATH'] + ']')")
    assert "[/theirs]" in fissure("replay", CASE, *options, status=2).stdout


@needs_foreign
def test_a_foreign_interpreter_without_torch_says_so(fissure):
    words = ["replay", CASE, "--target=inductor", CPU, "--python", FOREIGN.parents[1]]
    assert "No module named 'torch'" in fissure(*words, status=2).stderr


@needs_foreign
def test_a_repro_needs_only_the_target_and_sees_an_error_of_one_ulp(fissure, target, monkeypatch):
    options = target(
        "return lambda x: [np.nextafter(-x, np.float32(float(os.environ['TO'])) - x)]",
        "import numpy as np",
    )
    monkeypatch.setenv("TO", "9")
    Path("neg.fusion").write_text(
        "fissure 1\nx = input f32[?, 2]\ny = neg(x)\noutput y\n"
        "call\n x = [30, 2] strides=[1, 31] uniform(1, 2)\nend\n"
    )
    fissure("reduce", "neg.fusion", *options, "--out=bug", status=1)
    report = Path("bug/report.md").read_text()
    assert f"--python {FOREIGN}" in Path("bug/replay.sh").read_text()
    assert "Host compiler" in report

    def run_repro(**variables):
        words = [FOREIGN, Path("bug/repro.py").absolute()]
        return subprocess.run(words, cwd="/", env=variables, capture_output=True, text=True)

    assert "AssertionError: outputs[0]" in run_repro(TO="9").stderr
    assert run_repro(TO="0").returncode == 0


@needs_foreign
def test_jax_passes_a_campaign_in_an_environment_without_torch(fissure, tmp_path):
    words = ["--target=jax", CPU, "--python", FOREIGN, "--seed=1", "--max-ops=8", "--cases=40"]
    fissure("fuzz", *words, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["declined"] == 0
    assert summary["features"]["alias:update"] > 0
    assert summary["runs"][0]["environment"]["versions"][0][0] == "jax"


@needs_foreign
def test_a_script_for_jax_donates_what_it_updates(fissure):
    script = fissure("repro", CASE, "--format=jax").stdout
    assert "donate_argnums=[0]" in script
    subprocess.run([FOREIGN, "-c", script], check=True)
