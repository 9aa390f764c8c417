"""`fd.ops`."""

from collections.abc import Callable
from typing import Any, NoReturn

from fissure._ops.products import ProductOps
from fissure.errors import NotSupported

_UNSUPPORTED = frozenset(
    {
        *("cutlass_nvfp4_grouped_mm", "preprocess_grouped_matmul_input_sf"),
        *("nv_block_quantize", "nv_grouped_block_quantize"),
    }
)


class Operators(ProductOps):
    """nvFuser's ops, and flip, mean, argmax, argmin and the scatters that accumulate.

    Pointwise ops take no keywords.
    """

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name not in _UNSUPPORTED:
            raise AttributeError(f"there is no op named {name!r}", name=name, obj=self)

        def refuse(*_args: Any, **_kwargs: Any) -> NoReturn:
            raise NotSupported(f"the op {name} is not supported")

        return refuse
