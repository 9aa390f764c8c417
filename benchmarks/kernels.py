"""Times Fissure and its peers beside the copy rate, and prints Markdown tables.

Each result is checked against eager before it is timed, and all compilers start with empty caches.
A workload is named like softmax/bf16/32768x4096. The exit status is 1 if Fissure failed on any.
"""

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import math
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from contenders import CONTENDERS
from measure import Measurement, Settings, cached_call, copy_rate, measure, warm_up
from pool import Ended, Task, run_tasks
from suites import drawn, fixed, generated, long_rows, model_fusions
from tables import Row, report
from timer import Timer
from workload import Workload

from fissure import Options

SUITES: dict[str, Callable[[argparse.Namespace], list[Workload]]] = {
    "fixed": lambda given: fixed.fixed(given.simulator),
    "random": lambda given: drawn.drawn(drawn.LARGE, given.seed, given.simulator),
    "decode": lambda given: drawn.drawn(drawn.DECODE, given.seed, given.simulator),
    "long-rows": lambda given: long_rows.long_rows(given.simulator),
    "sweep": lambda given: fixed.sweep(given.simulator),
    "models": lambda given: model_fusions.model_fusions(given.device, given.traced),
    "generated": lambda given: generated.generated(given.seed, given.count, given.device),
}

# These take long, and the first needs transformers and timm.
ON_REQUEST = ("models", "generated")


def list_of(convert: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def parse(text: str) -> list[Any]:
        return [convert(word) for word in text.split(",")]

    parse.__name__ = "list"
    return parse


def names_of(*names: str) -> Callable[[str], list[Any]]:
    def check(word: str) -> str:
        if word not in names:
            raise argparse.ArgumentTypeError(f"{word!r} is not one of {', '.join(names)}")
        return word

    return list_of(check)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", type=re.compile, help="run only workloads that match one of these")
    add(
        "--suite",
        type=names_of(*SUITES, "all"),
        default=["all"],
        help=f"some of {','.join(SUITES)}; all, the default, leaves out {' and '.join(ON_REQUEST)}",
    )
    add("--seed", type=list_of(int), default=[0], help="of drawn shapes; several, as 1,2, add up")
    add("--count", type=int, default=500, help="generated fusions for each seed")
    add(
        "--traced",
        type=Path,
        metavar="FILE",
        help="keeps the models' fusions, as Python, for later runs",
    )
    add(
        "--peers",
        type=names_of(*CONTENDERS[1:]),
        help="some of eager, compile, tuned (max-autotune-no-cudagraphs) and nvfuser; by default "
        "all that are installed",
    )
    add("--no-peers", dest="peers", action="store_const", const=[], help="time Fissure alone")
    add(
        "--jobs",
        type=int,
        default=1,
        help="processes that compile side by side; one at a time times",
    )
    add("--time", type=float, default=math.inf, metavar="SECONDS", help="report what ran by then")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for one contender's turn")
    add("--explain", action="store_true", help="print Fissure's plans and kernels")
    add("--disable", action="append", default=[], metavar="NAME", help="a pass or scheduler")
    add("--force", action="append", default=[], metavar="NAME", help="a scheduler")
    add("--simulator", action="store_true", help="tiny sizes without a GPU; the times mean nothing")
    add("--json", type=Path, metavar="FILE", help="also write the figures there, as they come")
    add(
        "--save-cases",
        type=Path,
        metavar="DIR",
        help="time nothing, and write each workload's fusions as case files; needs no GPU",
    )
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    if "all" in arguments.suite:
        arguments.suite = [x for x in SUITES if x in arguments.suite or x not in ON_REQUEST]
    arguments.device = "cpu" if arguments.simulator else "cuda"
    if arguments.save_cases and "models" in arguments.suite:
        parser.error("the models' cases are in the file that --traced writes")
    has_nvfuser = importlib.util.find_spec("nvfuser_direct") is not None
    if arguments.peers is None:
        arguments.peers = [name for name in CONTENDERS[1:] if name != "nvfuser" or has_nvfuser]
    if "nvfuser" in arguments.peers and not has_nvfuser:
        parser.error("nvFuser's module, nvfuser_direct, is not installed")
    return arguments


def chosen_workloads(arguments: argparse.Namespace) -> list[tuple[str, Workload]]:
    """Each with the name of its suite."""
    patterns = arguments.patterns or [re.compile("")]
    return [
        (suite, workload)
        for suite in arguments.suite
        for workload in SUITES[suite](arguments)
        if any(pattern.search(workload.name) for pattern in patterns)
    ]


def save_cases(workload: Workload, folder: Path) -> None:
    """The inputs are never touched, so they take no memory."""

    class Traced(Exception):
        pass

    def save(graph: Any) -> None:
        for number, fusion in enumerate(graph.fusions):
            stem = workload.name.replace("/", "-") + (f"-{number}" if number else "")
            (folder / f"{stem}.fusion").write_text(str(fusion.case))
        raise Traced

    if workload.case:
        (folder / f"{workload.name.replace('/', '-')}.fusion").write_text(str(workload.case))
        return
    inputs = [
        torch.empty_strided(x.shape, x.stride(), dtype=x.dtype) if torch.is_tensor(x) else x
        for x in workload.inputs("meta")
    ]
    torch.compiler.reset()
    try:
        torch.compile(workload.function, backend="fissure", options={"explain": save})(*inputs)
    except torch._dynamo.exc.BackendCompilerFailed as error:
        if not isinstance(error.inner_exception, Traced):
            raise


def describe_machine(settings: Settings) -> Iterator[dict[str, Any]]:
    device, rate = copy_rate(settings.timer)
    yield {"device": device, "torch": torch.__version__, "copy GB/s": rate / 1e3}
    yield {"cached call µs": cached_call(settings)}


@contextlib.contextmanager
def empty_caches() -> Iterator[Path]:
    # The first two would hand a dynamic graph the kernels that were tuned for an earlier shape.
    os.environ.update(
        TORCHINDUCTOR_FX_GRAPH_CACHE="0",
        TORCHINDUCTOR_AUTOGRAD_CACHE="0",
        TORCHINDUCTOR_COMPILE_THREADS="1",
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for variable in ("FISSURE_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            os.environ[variable] = os.path.join(folder, variable)
        yield Path(folder)


def start_worker(arguments: argparse.Namespace) -> list[Task]:
    warnings.filterwarnings("ignore", "Fissure runs fusions of CPU tensors")
    torch.set_num_threads(1)
    settings = Settings(
        Timer(arguments.device),
        [name for name in CONTENDERS if name == "fissure" or name in arguments.peers],
        arguments.explain,
        Options(disabled=arguments.disable, forced=arguments.force),
    )
    workloads = [workload for _, workload in chosen_workloads(arguments)]
    warm_up(settings)
    return [
        partial(describe_machine, settings),
        *(partial(measure, x, settings) for x in workloads),
    ]


def run(arguments: argparse.Namespace, chosen: list[tuple[str, Workload]]) -> int:
    rows = [Row(suite, workload.name, workload.calls) for suite, workload in chosen]
    machine: dict[str, Any] = {}
    failed = False
    start = partial(start_worker, arguments)
    for task, message in run_tasks(
        start, 1 + len(rows), arguments.jobs, arguments.time, arguments.timeout
    ):
        if isinstance(message, dict):
            machine.update(message)
        elif isinstance(message, Ended) and task == 0 and message.error:
            print(f"{message.error}\nThe device can't be used; --simulator needs no GPU.")
            return 2
        elif task > 0:
            failed |= not record(rows[task - 1], message)
        if arguments.json and isinstance(message, Ended):
            figures = {**machine, "workloads": [dataclasses.asdict(x) for x in rows if x.results]}
            arguments.json.write_text(json.dumps(figures, ensure_ascii=False))
    if not machine:
        print("The time ran out before anything was measured.", file=sys.stderr)
        return 2

    print("{device}, torch {torch}, copy rate {copy GB/s:.0f} GB/s".format_map(machine))
    for name, time in machine.get("cached call µs", {}).items():
        print(f"A cached call of a tiny fusion, {name}: {time:.1f} µs")
    for suite in dict.fromkeys(row.suite for row in rows):
        members = [row for row in rows if row.suite == suite]
        print(*report(members, 1e3 * machine["copy GB/s"]), sep="\n")
    return int(failed)


def record(row: Row, message: object) -> bool:
    """Says whether all is well with Fissure. A peer that fails is only left out."""
    assert isinstance(message, Measurement | Ended)
    if isinstance(message, Measurement):
        row.results[message.contender] = message
        if message.explanation:
            print(f"{row.name}:\n{message.explanation}", flush=True)
    else:
        row.finished = True
    if message.error:
        who = f" under {message.contender}" if isinstance(message, Measurement) else ""
        print(f"{row.name} FAILED{who}: {message.error[:2000]}", file=sys.stderr, flush=True)
    return row.time("fissure") is not None


def main(arguments: argparse.Namespace, folder: Path) -> int:
    arguments.traced = arguments.traced or folder / "traced.json"
    if "models" in arguments.suite and not arguments.traced.exists():
        model_fusions.trace_models(arguments.device, arguments.jobs, arguments.traced)
    chosen = chosen_workloads(arguments)
    if not chosen:
        print("No workload matches.", file=sys.stderr)
        return 2
    if not arguments.save_cases:
        return run(arguments, chosen)
    warnings.filterwarnings("ignore", "Fissure runs fusions of CPU tensors")
    arguments.save_cases.mkdir(parents=True, exist_ok=True)
    for _, workload in chosen:
        save_cases(workload, arguments.save_cases)
    return 0


if __name__ == "__main__":
    with empty_caches() as scratch:
        sys.exit(main(parse_arguments(), scratch))
