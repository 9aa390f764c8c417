"""What judging generated programs catches and costs, and how much of them the back end fuses.

python benchmarks/programs.py misplaced|cost|fused [--programs N] [--seed S] [--device cpu|cuda]

Each is a target in this file, run on the same generated programs in a worker of the fuzzer's.
"""

import argparse
import collections
import functools
import json
import os
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

import fissure
from fissure import _C
from fissure.targets import Call, NotSupported, Program, Target
from fissure.targets._programs import judge
from fissure.targets.backend import Backend
from fissure.targets.inductor import Inductor

# A worker has no other way to talk to this script.
_TALLY = "FISSURE_BENCHMARK_TALLY"

# Products, convolutions, attention, transforms and factorizations. Any other op is memory-bound.
_BOUND_BY_ARITHMETIC = re.compile(
    r": aten\.(\w*mm|\w*mv|_trilinear|convolution\w*|\w*attention\w*|_fft\w*|_?linalg_\w*)$"
)


def note(**counts: float) -> None:
    with open(os.environ[_TALLY], "a", encoding="utf-8") as file:
        print(json.dumps(counts), file=file)


class Misplaced(Target):
    """Eager, but one element of one output holds the value of another, which differs from it."""

    contract = Inductor.contract

    def compile(self, program: Program) -> Call:
        plain, draw = program.torch_function(), random.Random(program.text)
        noted = False

        def call(*inputs: Any) -> Sequence[torch.Tensor]:
            nonlocal noted
            outputs = plain(*inputs)
            for y in draw.sample(outputs, len(outputs)):
                values = y.detach().flatten().tolist()
                place = draw.randrange(len(values) or 1)
                others = [v for v in values if v == v and v != values[place]]
                if others and not y.is_conj() and not y.is_neg():
                    index = tuple(map(int, torch.unravel_index(torch.tensor(place), y.shape)))
                    y.data[index] = draw.choice(others)
                    if not noted:  # A program that draws random numbers is called three times.
                        note(misplaced=1)
                    noted = True
                    return outputs
            raise NotSupported("no output has two different elements")

        return call


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def _timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def timed(*arguments: Any) -> Any:
        start = _cpu_seconds()
        try:
            return function(*arguments)
        finally:
            note(**{name: _cpu_seconds() - start})

    return timed


class Timed(Inductor):
    def __init__(self) -> None:
        for owner, method, name in [
            (judge.Judge, "prepare", "reference"),
            (judge.Trial, "verdict", "comparing"),
            (judge.Judge, "judge", "compiling and comparing"),
        ]:
            setattr(owner, method, _timed(name, getattr(owner, method)))


class Explained(Backend):
    def compile(self, program: Program) -> Call:
        def explain(report: Any) -> None:
            reasons = collections.Counter(f"{op.reason}: {op.op}" for op in report.unfused)
            note(fused=report.fused_op_count, **reasons)

        torch.compiler.reset()
        compiled: Call = torch.compile(
            program.torch_function(), backend="fissure", options={"explain": explain}
        )
        return compiled


def generated(seed: int, calls: int) -> Iterator[_C.Case]:
    settings = _C.GeneratorSettings(60, calls, 6, 4096, [], [], [])
    draw = random.Random(seed)
    while True:
        start = _cpu_seconds()
        case = _C.generate_program(draw.randrange, settings, set())
        note(generating=_cpu_seconds() - start)
        yield case


def has_whole_numbers(case: _C.Case) -> bool:
    return not case.features() & {"data:uniform", "data:special"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    targets = {"misplaced": Misplaced, "cost": Timed, "fused": Explained}
    parser.add_argument("what", choices=targets)
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    arguments = parser.parse_args()
    misplaces = arguments.what == "misplaced"
    os.environ["PYTHONPATH"] = f"{Path(__file__).parent}:{os.environ.get('PYTHONPATH', '')}"
    tally: collections.Counter[str] = collections.Counter()
    with tempfile.NamedTemporaryFile("r") as notes:
        os.environ[_TALLY] = notes.name
        target = f"programs:{targets[arguments.what].__name__}"
        worker = _C.TargetProcess(
            sys.executable, str(Path(fissure.__file__).parent), target, arguments.device == "cuda"
        )
        cases = filter(
            has_whole_numbers if misplaces else None,
            generated(arguments.seed, 1 if misplaces else 3),
        )
        for _, case in zip(range(arguments.programs), cases, strict=False):
            tally["failures"] += bool(worker.check(case))
            for line in notes:
                tally.update(json.loads(line))

    if misplaces:
        caught, misplaced = tally["failures"], tally["misplaced"]
        print(f"caught {caught} of {misplaced}: {caught / misplaced:.2%}")
    elif arguments.what == "cost":
        own = {name: tally[name] for name in ("generating", "reference", "comparing")}
        inductor = tally["compiling and comparing"] - tally["comparing"]
        print(*(f"{name}: {seconds:.1f} s" for name, seconds in own.items()), sep="\n")
        print(
            f"Inductor: {inductor:.1f} s, of which the above are {sum(own.values()) / inductor:.1%}"
        )
    else:
        unfused = {name: count for name, count in tally.most_common() if ": " in name}
        print(*(f"{count:6}  {name}" for name, count in unfused.items()), sep="\n")
        left = sum(n for name, n in unfused.items() if not _BOUND_BY_ARITHMETIC.search(name))
        print(f"{tally['fused']} ops are fused, and {sum(unfused.values())} are not")
        print(f"{tally['fused'] / (tally['fused'] + left):.1%} of the memory-bound ops are fused")


if __name__ == "__main__":
    main()
