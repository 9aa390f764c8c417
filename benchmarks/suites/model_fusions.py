"""The fusions that the torch.compile back end makes of five models, forward and backward.

Nobody picked these. A training step of each model is run once, and each of its fusions is written
down as the ATen calls that it stands for, with the layouts and ranges of its arguments and the
number of its calls. Every contender then compiles those ATen calls.
"""

import itertools
import json
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from contenders import fusions_run_by
from pool import Ended, Task, run_tasks
from torch.fx import Graph, Node
from workload import Workload

from fissure._backend import codegen
from fissure._backend.cases import describe, make_case
from fissure._backend.compiled_fusion import CompiledFusion
from fissure._backend.regions import Region
from fissure._backend.translate import Translation, translate
from fissure.targets import Program

MODELS = ("gpt2", "llama", "bert", "vit", "resnet50")

Traced = dict[str, Any]

_IMPORTS = "import torch\nfrom math import inf, nan\nfrom torch import device\n"


def _source(region: Region, inputs: list[Node]) -> str:
    graph = Graph()
    copies: dict[Node, Node] = {node: graph.placeholder(node.name) for node in inputs}

    def copy_of(node: Node) -> Node:
        # An input that the fusion never reads only lends its shape, as to `zeros_like`.
        if node not in copies:
            meta = node.meta["val"]
            keywords = {"dtype": meta.dtype, "device": meta.device}
            shape = (list(meta.shape), list(meta.stride()))
            copies[node] = graph.call_function(torch.empty_strided, shape, keywords)
        return copies[node]

    for node in region.nodes:
        copies[node] = graph.node_copy(node, copy_of)
    graph.output([copies[node] for node in region.outputs])
    return _IMPORTS + graph.python_code("self").src.replace(
        "def forward(self,", "def fusion("
    ).replace("def forward(self)", "def fusion()")


def _describe(x: torch.Tensor) -> Traced:
    """Its elements will be drawn from their range, in which variances and indices are valid."""
    bounds = x.detach().aminmax() if x.numel() else torch.zeros(2)
    return {
        "dtype": str(x.dtype).removeprefix("torch."),
        "layout": [list(x.shape), list(x.stride()), x.storage_offset()],
        "on_host": x.is_cpu,
        "range": [bound.double().nan_to_num(0, 1, -1).clamp(-1e9, 1e9).item() for bound in bounds],
    }


def _trace(model: str, device: str) -> Iterator[list[Traced]]:
    import models  # It needs transformers and timm, as nothing else here does.

    regions: dict[int, Region] = {}
    traced: list[Traced] = []

    def translating(region: Region, lowerer: Any) -> Translation:
        translation = translate(region, lowerer)
        regions[id(translation)] = region
        return translation

    class Recorded(CompiledFusion):
        def __init__(self, name: str, translation: Translation, *others: Any) -> None:
            super().__init__(name, translation, *others)
            region = regions[id(translation)]
            self.given = [isinstance(x, Node) for x in translation.arguments]
            self.record: Traced = {
                "name": f"{model}/{'backward' if 'backward graph' in name else 'forward'}",
                "source": _source(
                    region, [x for x in translation.arguments if isinstance(x, Node)]
                ),
                "random": any(
                    torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
                    for node in region.nodes
                ),
                "calls": 0,
            }

        def __call__(self, arguments: list[Any]) -> list[torch.Tensor]:
            if not self.record["calls"]:
                self.record["name"] += f"/{len(traced)}"
                self.record["inputs"] = [*map(_describe, itertools.compress(arguments, self.given))]
                case = make_case("", self._fusion, self._options, describe(arguments))
                self.record["case"] = str(case)  # For `fissure explain`.
                traced.append(self.record)
            self.record["calls"] += 1
            return super().__call__(arguments)

    task = models.make(model, models.Setup(device, tiny=device != "cuda"))
    with mock.patch.object(codegen, "translate", translating), fusions_run_by(Recorded):
        with torch.autocast(device, torch.bfloat16):
            loss = task.loss(torch.compile(task.model, backend="fissure", dynamic=False))
        loss.backward()
    yield traced


def _tasks(device: str) -> list[Task]:
    return [partial(_trace, model, device) for model in MODELS]


def trace_models(device: str, jobs: int, file: Path) -> None:
    traced: dict[int, Any] = {}
    for task, message in run_tasks(partial(_tasks, device), len(MODELS), jobs, math.inf, math.inf):
        if not isinstance(message, Ended):
            traced[task] = message
        elif message.error:
            raise SystemExit(f"The model {MODELS[task]} could not be traced: {message.error}")
    file.write_text(json.dumps([fusion for task in sorted(traced) for fusion in traced[task]]))


def _tensor(described: Traced, device: str) -> torch.Tensor:
    sizes, strides, offset = described["layout"]
    length = offset + 1 + sum(max(n - 1, 0) * step for n, step in zip(sizes, strides, strict=True))
    is_host_value = described["on_host"] and not sizes
    memory = torch.empty(
        length, dtype=getattr(torch, described["dtype"]), device="cpu" if is_host_value else device
    )
    low, high = described["range"]
    if memory.is_floating_point():
        memory.uniform_(low, high)
    else:
        # Among labels, -100 marks those to ignore, and the numbers from there to 0 are invalid.
        memory.random_(int(max(low, 0) if high > 0 else low), int(high) + 1)
    return memory.as_strided(sizes, strides, offset)


def _workload(fusion: Traced, device: str) -> Workload:
    program = Program(
        text="", torch_source=fusion["source"], nvfuser_source="", style={}, device=device
    )
    return Workload(
        fusion["name"],
        program.torch_function(),
        lambda device: [_tensor(x, device) for x in fusion["inputs"]],
        checked=not fusion["random"],
        calls=fusion["calls"],
    )


def _weight(fusion: Traced) -> int:
    calls: int = fusion["calls"]
    return calls * sum(_tensor(x, "meta").nbytes for x in fusion["inputs"])


def model_fusions(device: str, file: Path) -> list[Workload]:
    """The heaviest come first, so that a run with a time limit has most of a step's time."""
    traced = json.loads(file.read_text())
    return [_workload(fusion, device) for fusion in sorted(traced, key=_weight, reverse=True)]
