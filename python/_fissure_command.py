"""The `fissure` command of an installation by pip.

The command itself is a C++ program. This finds libtorch and NVRTC for it in the environment that
it was installed into. It lies outside the package so that it starts without importing torch.
"""

import importlib.util
import os
import runpy
import sys
from pathlib import Path


def main() -> int:
    package = Path(__file__).with_name("fissure")
    needed = runpy.run_path(str(package / "_built_for.py"))["TORCH_VERSION"]
    spec = importlib.util.find_spec("torch")
    torch = Path(spec.origin).resolve().parent if spec and spec.origin else None
    installed = "none"
    if torch and (torch / "version.py").exists():
        installed = runpy.run_path(str(torch / "version.py"))["__version__"]
    if not torch or installed.partition("+")[0] != needed:
        print(
            f"fissure: built against torch {needed}, but the torch installed is {installed}. "
            "Build it again: `pip install --force-reinstall --no-deps --no-cache-dir` with its "
            "folder or URL.",
            file=sys.stderr,
        )
        return 2

    libtorch = (torch / "lib/libc10.so").resolve().parent
    nvrtc = [Path(folder, "nvidia/cu13/lib") for folder in sys.path]
    added = os.pathsep.join(map(str, [libtorch, *filter(Path.is_dir, nvrtc)]))
    paths = [added, os.getenv("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, paths))
    os.environ["FISSURE_LIBRARY_PATH"] = added  # A target's interpreter starts without these.
    os.environ["FISSURE_PYTHON"] = sys.executable
    os.execv(package / "bin/fissure", sys.argv)
