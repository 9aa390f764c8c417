"""scikit-build-core, building against the torch that the user already has.

libtorch has no stable C++ ABI. pip builds in an isolated environment, where it would install the
newest torch, and the result would not load beside any other.
"""

import functools
import os
import subprocess
import sys
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import (  # noqa: F401
    build_sdist,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_wheel,
)

_FIND_TORCH = """
import importlib.metadata
torch = importlib.metadata.distribution("torch")
if tuple(map(int, torch.version.split(".")[:2])) >= (2, 11):
    print(torch.locate_file(""))
"""


@functools.cache
def _users_packages() -> str:
    """The folder with the user's torch, if that is one that pip will leave alone."""
    isolation = ("PYTHONPATH", "PYTHONNOUSERSITE")
    environment = {name: value for name, value in os.environ.items() if name not in isolation}
    command = [sys.executable, "-c", _FIND_TORCH]
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout.strip()


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    torch = [] if _users_packages() else ["torch>=2.11"]
    return [*build.get_requires_for_build_wheel(config_settings), *torch]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    found = {"cmake.define.FISSURE_SITE_PACKAGES": _users_packages()} if _users_packages() else {}
    return build.build_wheel(wheel_directory, found | (config_settings or {}), metadata_directory)
