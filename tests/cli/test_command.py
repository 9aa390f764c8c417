"""The command from end to end, on the real compiler and the simulator."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

CASE = Path("corpus/regressions/update-keeps-target-strides.fusion")
FAULT = "inplace-dense-strides"
SIM = "--device=sim"


@pytest.fixture(scope="module")
def finding(fissure, tmp_path_factory):
    out = tmp_path_factory.mktemp("campaign")
    fissure("fuzz", "--cases=80", "--seed=1", SIM, "--plant", FAULT, "--out", out, status=1)
    summary = json.loads((out / "summary.json").read_text())
    assert summary["cases"] == 80
    assert summary["calls"] > summary["inconclusive"]
    assert summary["findings"][0]["ops"] <= 6
    return out / summary["findings"][0]["dir"]


def test_a_finding_fails_with_its_fault_and_passes_without(fissure, finding, tmp_path):
    junit = tmp_path / "junit.xml"
    fissure("replay", "--plant", FAULT, finding, SIM, "--junit", junit, status=1)
    assert len(ElementTree.parse(junit).findall(".//failure")) >= 2
    fissure("replay", finding, SIM)


def test_the_python_repro_fails_with_its_fault_and_passes_without(fissure, finding):
    def run(script):
        return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert "AssertionError" in run((finding / "repro.py").read_text()).stderr
    clean = run(fissure("repro", finding / "case.fusion", "--format=python").stdout)
    assert clean.returncode == 0, clean.stderr


def test_reduce_writes_a_finding(fissure, tmp_path):
    fissure("reduce", CASE, SIM, "--plant", FAULT, "--out", tmp_path, status=1)
    expected = {"case.fusion", "original.fusion", "repro.cpp", "repro.py", "report.md"}
    assert expected <= {path.name for path in tmp_path.iterdir()}


def test_explain_shows_the_kernel(fissure):
    assert "__global__" in fissure("explain", CASE).stdout


def test_faults_are_listed_and_scored(fissure):
    assert FAULT in [fault["name"] for fault in json.loads(fissure("faults", "--json").stdout)]
    words = ["faults", "--score", "--json", "--seed=1", "--seeds=1", SIM, "--plant", FAULT]
    (score,) = json.loads(fissure(*words).stdout)
    assert score["searches"][0]["ops"] <= 6


def test_doctor_finds_a_working_simulator(fissure):
    assert "runs a case" in fissure("doctor").stdout


def test_a_bad_file_is_named_with_its_line(fissure, tmp_path):
    cut = tmp_path / "cut.fusion"
    cut.write_text("fissure 1\nx = input f32[2\n")
    errors = fissure("replay", cut, tmp_path / "none.fusion", SIM, status=2).stderr
    assert f"{cut}:2: " in errors
    assert "none.fusion" in errors
    fissure("replay", cut, SIM, "--bisect", status=125)
    fissure("replay", CASE, SIM, "--bisect", "--kind=wrong-valeu", status=125)


def test_explain_takes_an_empty_host_tensor_in_a_refused_call(fissure, tmp_path):
    case = tmp_path / "empty.fusion"
    case.write_text(
        "fissure 1\nh = host_input f32\ny = neg(h)\noutput y\n"
        "call must_refuse\n  h = [0] values()\nend\n"
    )
    assert "The call is refused" in fissure("explain", case).stdout


def test_a_report_replays_under_the_limits_of_its_campaign(fissure, tmp_path):
    fissure("reduce", CASE, SIM, "--plant", FAULT, "--timeout=1.5m", "--out", tmp_path, status=1)
    assert "--timeout=90s" in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[" * 100_000, "nested too deeply"),
        (" " * (1 << 20) + "{}", "past the limit of 1 MiB"),
        ('{"version": 1, "bugs": [' + "{}," * 300_000 + "{}]}", "signature"),
    ],
    ids=["deep", "large", "long"],
)
def test_an_oversized_known_bugs_file_is_refused(fissure, tmp_path, text, cause):
    known = tmp_path / "known.json"
    known.write_text(text)
    assert cause in fissure("replay", CASE, SIM, "--known", known, status=2).stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fuzz", "--time=1h30"], "not a time"),
        (["fuzz", "--shard=4/4"], "from 0 to 3"),
        (["fuzz", "--plant=nothing"], "nothing"),
    ],
)
def test_a_bad_option_is_named(fissure, words, cause):
    assert cause in fissure(*words, status=2).stderr


def test_a_small_budget_is_no_finding(fissure, tmp_path):
    fissure("fuzz", "--cases=200", "--seed=1", SIM, "--tensor-bytes=4096", "--out", tmp_path)


def test_bisecting_takes_the_kind_as_a_signature_spells_it(fissure):
    fissure("replay", CASE, SIM, "--plant", FAULT, "--bisect", "--kind=wrong-result", status=1)


def test_the_simulator_does_not_stand_in_for_a_broken_gpu(fissure, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    assert "should have a GPU" in fissure("replay", CASE, status=2).stderr


def test_a_repro_runs_where_the_bug_was_found(finding):
    assert 'device = "cpu"' in (finding / "repro.py").read_text()
