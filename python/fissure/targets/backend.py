"""torch.compile with Fissure's own back end, which is how its compiler takes programs."""

from types import MappingProxyType

import torch

from fissure._backend import backend
from fissure.targets import Contract, Support, _as_traced
from fissure.targets._compile_styles import rarely
from fissure.targets.inductor import Inductor


class Backend(Inductor):
    support = Support(
        languages=["program"],
        program_styles={
            "shapes": Inductor.support.program_styles["shapes"],
            "graph_breaks": Inductor.support.program_styles["graph_breaks"],
            "mode": rarely(30, "reduce-overhead"),
        },
    )
    contract = Contract(rounds_casts=False, signs_zeros=False, extra_ulps=8, exact_remainders=False)
    # PyTorch's own layers have bugs enough, which `--target aot` finds.
    baseline = MappingProxyType({"backend": "as_traced"})
    remedies = (("fissure", baseline),)
    packages = ("fissure", "torch")
    backend = "fissure"
    repro = Inductor.repro

    @classmethod
    def warm_up(cls, device: str) -> None:
        # A build folder is no installation, and has no entry point.
        if "fissure" not in torch.compiler.list_backends():
            torch._dynamo.register_backend(backend, "fissure")
        torch._dynamo.register_backend(_as_traced.backend, "as_traced")
        super().warm_up(device)
