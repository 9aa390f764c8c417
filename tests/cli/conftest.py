"""These tests run the built command, which the variable FISSURE names."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def command():
    return Path(os.environ["FISSURE"]).absolute()


@pytest.fixture(scope="session")
def fissure(command):
    def run(*words, status=0):
        words = [command, *map(str, words)]
        result = subprocess.run(words, capture_output=True, text=True, timeout=600)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run
