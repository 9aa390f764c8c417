"""Fissure: a GPU fusion compiler behind nvFuser's Python interface, and the fuzzer that tests it.

    with FusionDefinition() as fd:
        fd.add_output(fd.ops.sum(fd.ops.exp(fd.from_pytorch(x)), dims=[1]))
    (total,) = fd.execute([x])

`fissure.strategies` needs Hypothesis, and is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

from fissure import _torch_check  # noqa: F401  (before anything loads the extension)

# isort: split
from fissure import _built_for, compat, pytorch_utils
from fissure._cache import FusionExecutorCache, LRUCache
from fissure._case import Case, check
from fissure._definition import Explanation, FusionDefinition
from fissure._dtypes import DataType
from fissure._layout import compute_contiguity, compute_tensor_descriptor
from fissure._options import DeviceDescription, Options
from fissure._values import Scalar, Tensor, Vector
from fissure.errors import AxisError, Error, IndexOutOfRange, InternalError, NotSupported, UserError

TensorView = Tensor
__version__ = _built_for.VERSION

__all__ = [
    "AxisError",
    "Case",
    "DataType",
    "DeviceDescription",
    "Error",
    "Explanation",
    "FusionDefinition",
    "FusionExecutorCache",
    "IndexOutOfRange",
    "InternalError",
    "LRUCache",
    "NotSupported",
    "Options",
    "Scalar",
    "Tensor",
    "TensorView",
    "UserError",
    "Vector",
    "check",
    "compat",
    "compute_contiguity",
    "compute_tensor_descriptor",
    "pytorch_utils",
]

if TYPE_CHECKING:
    from fissure import strategies as strategies
else:

    def __getattr__(name: str) -> object:
        if name != "strategies":
            raise AttributeError(f"module 'fissure' has no attribute {name!r}")
        return importlib.import_module("fissure.strategies")
