import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _targets_are_found(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{Path(__file__).parent}:{os.environ.get('PYTHONPATH', '')}")
