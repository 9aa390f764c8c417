"""NNSmith against torch.compile on the CPU, to compare what it finds with what Fissure does.

python benchmarks/nnsmith_peer.py SECONDS [--seed S] [--max-ops N]

NNSmith's release on PyPI has no back end for torch.compile, so this is one. The graphs, the inputs
and the comparison are NNSmith's own, with all of its ops. It prints each failure with its graph.
"""

import argparse
import collections
import logging
import os
import random
import traceback
from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.config
from nnsmith.difftest import assert_allclose
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model
from nnsmith.narrow_spec import auto_opset
from nnsmith.util import set_seed


def plain_function(model: Any) -> Callable[[dict[str, torch.Tensor]], dict[str, torch.Tensor]]:
    """The model's own `forward` checks every value, which would break Dynamo's graph at each op."""
    steps = [step[:3] for step in model.torch_model.instructions]
    outputs = list(model.output_like)

    def function(inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        values = dict(inputs)
        for op, operands, names in steps:
            results = op(*[values[name] for name in operands])
            for i, name in enumerate(names):
                values[name] = results[i] if isinstance(results, list) else results
        return {name: values[name] for name in outputs}

    return function


def check(model: Any, oracle: Any) -> None:
    torch.compiler.reset()
    inputs = {name: torch.from_numpy(x.copy()) for name, x in oracle.input.items()}
    with torch.no_grad():
        outputs = torch.compile(plain_function(model))(inputs)
    actual = {name: y.numpy(force=True) for name, y in outputs.items()}
    assert_allclose(actual, oracle.output, "torch.compile", "eager", equal_nan=True)


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float, help="of CPU time, after the warm-up")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--max-ops", type=int, default=10)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    torch._inductor.config.compile_threads = 1
    torch._inductor.config.fx_graph_cache = False
    model_type = Model.init("torch", backend_target="cpu")
    model_type.add_seed_setter()
    ops = auto_opset(model_type, vulops=True)
    torch.compile(lambda x: x.sin().sum(0))(torch.ones(20, 21))

    seeds, end = random.Random(arguments.seed), cpu_seconds() + arguments.seconds
    tally: collections.Counter[str] = collections.Counter()
    while cpu_seconds() < end:
        set_seed(seed := seeds.getrandbits(32))
        try:
            generator = model_gen(ops, "symbolic-cinit", arguments.max_ops, seed, timeout_ms=10_000)
            graph = generator.make_concrete()
            model = model_type.from_gir(graph)
            model.refine_weights()
            oracle = model.make_oracle()
        except Exception:
            tally["not generated"] += 1
            continue
        tally["graphs"] += 1
        try:
            check(model, oracle)
        except Exception as error:
            tally["failures"] += 1
            print(f"Seed {seed} fails:", graph.pretty(), sep="\n")
            print(*traceback.format_exception(error, limit=-3), flush=True)
    print(f"torch {torch.__version__}, {len(ops)} ops: {dict(tally)}")


if __name__ == "__main__":
    main()
