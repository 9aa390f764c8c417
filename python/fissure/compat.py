"""Runs programs written for nvFuser: call `install()` before they import it.

For a test suite that can't be edited, `pytest -p fissure.compat` does the same.
"""

import datetime
import importlib.machinery
import sys
import types
from collections.abc import Sequence
from typing import Any, NoReturn

from torch.torch_version import TorchVersion

from fissure import _cache, _definition, _layout, _legacy, _values, pytorch_utils
from fissure._dtypes import DataType
from fissure.errors import NotSupported

__all__ = ["install"]

# Programs compare it with the release that brought a call, and every such release was a 0.x.
_VERSION = TorchVersion("0.99.0")

# Manual scheduling, profiling and multiple devices. A program may import these and not use them.
_UNSUPPORTED = (
    *("CommunicatorBackend", "DeviceMesh", "KernelExecutor", "LoadStoreOpType", "MemoryType"),
    *("ParallelType", "PythonProfiler", "SchedulerType", "multidevice", "schedule"),
    *("CompileParams", "LaunchParams", "IdMappingMode", "execute_with_dtensors", "idm"),
)


class _Unsupported:
    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        raise NotSupported(f"{self._name} is not supported")

    def __getattr__(self, name: str) -> "_Unsupported":
        if name.startswith("_"):
            raise AttributeError(name)
        return _Unsupported(f"{self._name}.{name}")


class _DirectDefinition(_definition.FusionDefinition):
    _module = "nvfuser_direct"


def _contents(module: str) -> dict[str, Any] | None:
    package, _, part = module.partition(".")
    if package not in ("nvfuser", "nvfuser_direct"):
        return None
    if part == "pytorch_utils":
        utilities = {name: getattr(pytorch_utils, name) for name in pytorch_utils.__all__}
        return {**utilities, "DataType": DataType}
    if part == f"{package}_version":
        return {"Version": TorchVersion, "__version__": _VERSION}
    if part not in ("", "_C", "_C_DIRECT"):
        return None
    names = {
        **{name: _Unsupported(name) for name in _UNSUPPORTED},
        "DataType": DataType,
        "FusionDefinition": _DirectDefinition,
        "FusionExecutorCache": _cache.FusionExecutorCache,
        "LRUCache": _cache.LRUCache,
        "Scalar": _values.Scalar,
        "Tensor": _values.Tensor,
        "TensorView": _values.Tensor,
        "Val": _values.Val,
        "Vector": _values.Vector,
        "compute_contiguity": _layout.compute_contiguity,
        "compute_tensor_descriptor": _layout.compute_tensor_descriptor,
        "pytorch_utils": pytorch_utils,
        "version": lambda: _VERSION,
        "__version__": _VERSION,
    }
    if package == "nvfuser":
        names.update(FusionDefinition=_legacy.FusionDefinition, FusionCache=_legacy.FusionCache)
        names.update(Fusion=_legacy.FusionHandle)
        # Fissure's cache of kernels on disk needs no asking.
        names.update(enable_automatic_serialization=lambda: None, clone=_legacy.clone)
        names.update(disable_automatic_serialization=lambda: None)
    return names


class _Finder:
    """Makes a module only when it is imported: programs tell their dialect by sys.modules."""

    @classmethod
    def find_spec(
        cls, name: str, _path: Sequence[str] | None, _target: types.ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if _contents(name) is None:
            return None
        return importlib.machinery.ModuleSpec(name, cls, is_package="." not in name)  # type: ignore[arg-type]

    @staticmethod
    def create_module(_spec: importlib.machinery.ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: types.ModuleType) -> None:
        vars(module).update(_contents(module.__name__) or {})


def install(as_of: datetime.date | str | None = None) -> None:
    """Makes `import nvfuser` and `import nvfuser_direct` resolve to Fissure, even if installed.

    Args:
        as_of: The default of FusionDefinition's argument, for definitions made through these two.
    """
    _DirectDefinition._default_as_of = _definition.as_date(as_of)
    _legacy.FusionDefinition._default_as_of = _definition.as_date(as_of)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
        for name in list(sys.modules):
            if name.partition(".")[0] in ("nvfuser", "nvfuser_direct"):
                del sys.modules[name]


def pytest_addoption() -> None:
    """The first hook that pytest calls on a plugin, before it loads any conftest.py."""
    install()
