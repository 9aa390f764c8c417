"""torch.compile as a target."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch._dynamo
import torch._inductor.config

from fissure.targets import Contract, NotSupported, Program, Support, Target

# How the layers below Dynamo word a limit that they know of.
_KNOWN_LIMIT = re.compile(r"does not yet (handle|support)|not (currently|yet) supported")


class Inductor(Target):
    support = Support(
        # A graph would break where a computed scalar becomes a Python number. Layouts are promises
        # that PyTorch has no way to make.
        without=["scalar-ops", "host-tensors", "split-layouts"],
        styles={
            "backend": ["inductor"],
            "shapes": ["static", "dynamic", "automatic"],
            "updates": ["last", "early", "sliced"],
            "reshape": ["reshape", "view"],
        },
    )
    contract = Contract(
        rounds_casts=False,
        keeps_subnormals=False,
        signs_zeros=False,
        # Triton's exp is 2 ** (x * log2(e)), whose error grows with x.
        extra_ulps=128,
        # The vectorized erf of the CPU is a polynomial with an absolute error.
        absolute_error=2**-20,
        # PyTorch's manual defines both by the rounded quotient, and the CPU's vectors follow it.
        exact_remainders=False,
    )
    remedies = (
        ("inductor", {"backend": "aot_eager"}),
        ("aot_eager", {"backend": "eager"}),
        ("eager", {"backend": "none"}),
    )

    def __init__(self) -> None:
        torch._dynamo.config.suppress_errors = False
        torch._dynamo.config.recompile_limit = 64
        # A failure must not depend on what was compiled before, and the fuzzer has a process for
        # each core already.
        torch._inductor.config.fx_graph_cache = False
        torch._dynamo.config.automatic_dynamic_local_pgo = False
        torch._inductor.config.compile_threads = 1

    def compile(self, program: Program) -> Callable[..., Sequence[torch.Tensor]]:
        plain = program.torch_function()
        backend = program.style.get("backend", "inductor")
        if backend == "none":
            return plain
        torch._dynamo.reset()
        dynamic = {"static": False, "dynamic": True}.get(program.style.get("shapes", "automatic"))
        # With fullgraph, whatever would fall back to eager raises instead.
        compiled = torch.compile(plain, backend=backend, dynamic=dynamic, fullgraph=True)
        counters = torch._dynamo.utils.counters["stats"]
        graphs_before = counters["unique_graphs"]

        def call(*inputs: Any) -> Sequence[torch.Tensor]:
            try:
                outputs = compiled(*inputs)
            except Exception as error:
                if _is_refusal(error) or _raises(plain, inputs):
                    raise NotSupported(str(error)) from None
                raise
            if counters["unique_graphs"] == graphs_before:
                raise NotSupported("there was nothing to compile")
            return outputs

        return call


def _is_refusal(error: Exception) -> bool:
    refusals = torch._dynamo.exc.Unsupported, torch._dynamo.exc.UserError
    return isinstance(error, refusals) or _KNOWN_LIMIT.search(str(error)) is not None


def _raises(function: Callable[..., object], inputs: Sequence[Any]) -> bool:
    """What PyTorch itself rejects, such as `view` on some strides, is no fault of the compiler."""
    try:
        function(*inputs)
    except Exception:
        return True
    return False
