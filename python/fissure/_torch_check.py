"""Refuses a torch other than the one that Fissure was built against.

libtorch has no stable C++ ABI, so another release would crash the process. Importing this module
also loads libtorch and NVRTC, which is how the extension finds them wherever it is installed.
"""

import ctypes
import sys
from pathlib import Path

import torch

from fissure._built_for import TORCH_VERSION

if torch.__version__.partition("+")[0] != TORCH_VERSION:
    raise ImportError(
        f"Fissure was built against torch {TORCH_VERSION}, but torch {torch.__version__} is "
        "installed. Build it again: `pip install --force-reinstall --no-deps --no-cache-dir` with "
        "its folder or URL."
    )

# A torch for the CPU, or for another CUDA, has not loaded it.
for _folder in sys.path:
    if (_nvrtc := Path(_folder, "nvidia/cu13/lib/libnvrtc.so.13")).exists():
        ctypes.CDLL(str(_nvrtc))
        break
