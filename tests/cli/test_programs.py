"""PyTorch programs through the command."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

TRANSFORMER = """
import torch

layer = torch.nn.TransformerEncoderLayer(16, 2, 32, 0.0, "gelu", batch_first=True)
model = torch.compile(torch.nn.TransformerEncoder(layer, 2, enable_nested_tensor=False))
model(torch.randn(2, 5, 16)).square().mean().backward()
"""


@pytest.fixture(autouse=True)
def _targets_are_found(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path("tests/python/programs").absolute()))


def test_a_wrong_gradient_in_a_transformer_reduces_to_the_two_ops_that_it_needs(fissure, tmp_path):
    (tmp_path / "model.py").write_text(TRANSFORMER)
    options = "--target=mistaken:WrongGradient", "--device=cpu", "--trust", "--time=5m"
    fissure("reduce", tmp_path / "model.py", *options, "--out", tmp_path / "bug", status=1)
    lines = (tmp_path / "bug/case.fusion").read_text().splitlines()
    assert [line.partition("(")[0] for line in lines if line.startswith("t")] == [
        "t0 = F.linear",
        "t1 = F.gelu",
    ]
    result = subprocess.run(
        [sys.executable, tmp_path / "bug/repro.py"], capture_output=True, text=True
    )
    assert "AssertionError: gradients[0]" in result.stderr


def test_a_focused_campaign_of_programs_drives_the_back_end(fissure, tmp_path):
    focus = "--language=program", "--ops=softmax,index_add", "--dtypes=f32,i64,bool", "--max-ops=5"
    fissure("fuzz", *focus, "--device=sim", "--cases=12", "--seed=1", "--jobs=1", "--out", tmp_path)
    (run,) = json.loads((tmp_path / "campaign.json").read_text())["runs"]
    features = run["tally"]["features"]
    assert run["environment"]["target"] == "backend"
    assert features.get("op:softmax", 0) + features.get("op:index_add", 0) >= 10
    assert {name for name in features if name.startswith("dtype:")} <= {
        "dtype:f32",
        "dtype:i64",
        "dtype:bool",
    }


def test_an_op_of_the_other_language_is_refused(fissure, tmp_path):
    said = fissure("fuzz", "--ops=conv2d", "--device=sim", "--out", tmp_path, status=2).stderr
    assert "there is no op named 'conv2d'" in said
