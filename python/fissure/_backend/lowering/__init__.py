"""How each ATen op is spelled in a fusion."""

from fissure._backend.lowering import (  # noqa: F401  (they fill the table of rules)
    factories,
    lookups,
    losses,
    norms,
    pointwise,
    pooling,
    random,
    reductions,
    views,
)
from fissure._backend.lowering.composites import Lowerer

__all__ = ["Lowerer"]
