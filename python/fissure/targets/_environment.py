"""What a report says of the place where a target runs."""

import contextlib
import importlib
import os
import platform
import re
import subprocess
import sys
import zlib
from pathlib import Path

from fissure.targets import Target


def _version_of(name: str) -> str | None:
    try:
        module = importlib.import_module(name)
    except ImportError:
        return None
    version = getattr(module, "__version__", None) or getattr(module, "version", "unknown")
    text = str(version() if callable(version) else version)
    # Each build of a nightly, or of a checkout, has the same version.
    commit = getattr(getattr(module, "version", None), "git_version", None)
    is_release = re.fullmatch(r"[\d.]+(\+\w+)?", text)
    return text if is_release or not commit else f"{text} ({commit[:12]})"


def _processor() -> str:
    info = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = info.get("flags", "").split()
    vectors = [name for name in ("avx2", "avx512f", "amx_tile") if name in flags]
    return ", ".join([info.get("model name", platform.machine()), *vectors])


def _host_compiler() -> str:
    with contextlib.suppress(OSError, IndexError):
        command = [os.environ.get("CXX", "g++"), "--version"]
        return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[0]
    return "none"


def versions(target: Target, name: str) -> list[tuple[str, str]]:
    packages = dict.fromkeys([*target.packages, target.arrays])
    found = [(package, version) for package in packages if (version := _version_of(package))]
    module = name.partition(":")[0]
    if ":" in name and (file := getattr(sys.modules[module], "__file__", None)):
        found.append((module, f"with the checksum {zlib.crc32(Path(file).read_bytes()):08x}"))
    return [
        *found,
        ("Python", f"{platform.python_version()}, {sys.executable}"),
        ("CPU", _processor()),
        ("Host compiler", _host_compiler()),
    ]
