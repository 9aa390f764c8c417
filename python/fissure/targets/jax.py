"""XLA as a target, through `jax.jit`."""

import os
import re
from collections.abc import Sequence
from typing import Any

import jax

from fissure.targets import Call, Contract, NotSupported, Program, Support, Target

_IMPORTS = "import jax\nimport jax.numpy as jnp\nimport numpy as np\n"

# "INTERNAL: RET_CHECK failure (xla/service/x.cc:12) a == b", or else the status and its words.
_CHECK = re.compile(r"(\w+\.(?:cc|h)):\d+\)? ?([^\n]{0,60})")
_STATUS = re.compile(r"^([A-Z_]{7,}): ([A-Za-z _-]{0,60})")
_OUT_OF_MEMORY = re.compile("RESOURCE_EXHAUSTED|out.of.memory", re.IGNORECASE)


def _device_is_full() -> bool:
    """No generated case needs this much."""
    try:
        jax.numpy.zeros(256 << 20, "uint8").block_until_ready()
    except Exception:
        return True
    return False


class Jax(Target):
    name = "jax.jit"
    # Its arrays are values, without strides or sharing, and it has no views to get wrong.
    support = Support(
        without=[
            "strided-inputs",
            "expanded-inputs",
            "split-layouts",
            "shared-storage",
            "host-tensors",
            "output-orders",
        ]
    )
    contract = Contract(
        # xla_allow_excess_precision is on by default.
        rounds_casts=False,
        keeps_subnormals=False,
        signs_zeros=False,
        extra_ulps=128,
        absolute_error=2**-20,
        # Its algebraic simplifier gathers the constants of a chain.
        keeps_order=False,
        shares_views=False,
        copies_updated_views=False,
        separates_results=False,
    )
    remedies = (("algsimp", {"without": "algsimp"}), ("jit", {"jit": "none"}))
    arrays = "numpy"
    packages = ("jax", "jaxlib")
    timeout = 60.0

    @classmethod
    def warm_up(cls, device: str) -> None:
        # Otherwise the first worker takes three quarters of the card.
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ["JAX_PLATFORMS"] = device
        jax.config.update("jax_platforms", device)

    def __init__(self) -> None:
        jax.devices()

    def compile(self, program: Program) -> Call:
        if not program.jax_source:
            raise NotSupported("the case has no form in JAX")
        jitted: Call = program.run(_IMPORTS + program.jax_source).call

        def call(*inputs: Any) -> Sequence[Any]:
            try:
                return jitted(*inputs)
            except Exception as error:
                if _OUT_OF_MEMORY.search(str(error)) and _device_is_full():
                    raise NotSupported("the device is out of memory") from None
                raise

        return call

    def place_of(self, error: BaseException) -> str | None:
        found = _CHECK.search(str(error)) or _STATUS.match(str(error))
        return found and re.sub(r"\d+", "N", f"{found[1]}: {found[2].strip()}")

    def repro(self, program: Program) -> str:
        return f'{_IMPORTS}\njax.config.update("jax_platforms", device)\n{program.jax_source}'
