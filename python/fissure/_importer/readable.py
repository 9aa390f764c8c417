"""What a confined script may read without leave: Python, its packages and the system's programs."""

import os
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import torch

import fissure

_SYSTEM = """
    /bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/local/lib /usr/share/zoneinfo
    /etc/ld.so.cache /etc/localtime /etc/nsswitch.conf /etc/passwd
    /dev/urandom /dev/zero /proc/cpuinfo /proc/meminfo /proc/self /sys/devices/system
"""


def usual_places() -> list[Path]:
    installed = [
        *(
            Path(sysconfig.get_path(name))
            for name in ("stdlib", "platstdlib", "purelib", "platlib")
        ),
        *(Path(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix)),
        Path(torch.__file__).parents[1],
        Path(fissure.__file__).parent,
    ]
    return [*map(Path, _SYSTEM.split()), *installed, *package_folders(sys.path)]


def package_folders(path: Sequence[str]) -> list[Path]:
    """PYTHONPATH may name the working folder or the home folder, where the user's own files are."""
    own = [Path.cwd(), Path(os.path.expanduser("~")).resolve()]
    searched = [Path(entry).resolve() for entry in path]
    return [place for place in searched if not any(x.is_relative_to(place) for x in own)]
