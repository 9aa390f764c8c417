"""These tests run the built command, which the variable FISSURE names."""

import os
import sys
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the blocks marked as slow")


@pytest.fixture(scope="session", autouse=True)
def commands_on_path():
    """As in an activated environment, `fissure` and `python` are those under test."""
    folders = [Path(os.environ["FISSURE"]).absolute().parent, Path(sys.executable).parent]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", os.pathsep.join(map(str, folders)), prepend=os.pathsep)
        yield
