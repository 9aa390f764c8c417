"""Times Fissure, torch.compile and eager PyTorch beside the copy rate, and prints Markdown tables.

Each result is checked against eager before it is timed, and all compilers start with empty caches.
A workload is named like softmax/bf16/32768x4096. The exit status is 1 if any of them failed.
"""

import argparse
import dataclasses
import json
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
from measure import DTYPES, Job, Measurement, Settings, cached_call, copy_rate, measure
from workloads import SWEEP_SHAPES, SWEPT, TINY_SWEEP_SHAPES, WORKLOADS

from fissure import Options


class Worker:
    """A process that owns the GPU, and is replaced after a failure, which may have broken CUDA."""

    def __init__(self) -> None:
        self.failures = 0
        self._pool: ProcessPoolExecutor | None = None

    def run(self, what: object, function: Callable[..., Any], *arguments: object) -> Any:
        """The function's result, or None after saying why there is none."""
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
        try:
            return self._pool.submit(function, *arguments).result()
        except Exception as error:
            print(
                f"{what} FAILED: {type(error).__name__}: {error}",
                file=sys.stderr,
                flush=True,
            )
            self.failures += 1
            self.close()
            return None

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None


def fixed_jobs(tiny: bool) -> list[Job]:
    names = {dtype: name for name, dtype in DTYPES.items()}
    return [
        Job(
            name,
            names[workload.dtype],
            workload.tiny_shape if tiny else workload.shape,
            False,
        )
        for name, workload in WORKLOADS.items()
    ]


def sweep_jobs(tiny: bool) -> list[Job]:
    shapes = TINY_SWEEP_SHAPES if tiny else SWEEP_SHAPES
    return [
        Job(name, dtype, shape, True)
        for name in SWEPT
        for dtype in ("f32", "bf16")
        for shape in shapes
    ]


def row_of(result: Measurement, bytes_per_microsecond: float) -> dict[str, float]:
    floor, times = result.moved_bytes / bytes_per_microsecond, result.microseconds
    row = {
        "floor µs": floor,
        "Fissure µs": times["fissure"],
        "of copy": floor / times["fissure"],
    }
    if "compile" in times:
        row["compile µs"] = times["compile"]
        row["speed-up"] = times["compile"] / times["fissure"]
        row["eager µs"] = times["eager"]
        row["compile first s"] = result.first_call_seconds["compile"]
    row["Fissure first s"] = result.first_call_seconds["fissure"]
    row["kernels"] = result.kernels
    row["scratch MB"] = result.scratch_bytes / 1e6
    return row


def print_row(name: object, cells: dict[str, str]) -> None:
    texts = [
        f"{name!s:<36}",
        *(text.rjust(len(column)) for column, text in cells.items()),
    ]
    print(f"| {' | '.join(texts)} |", flush=True)


def run_table(
    jobs: list[Job], settings: Settings, worker: Worker, rate: float
) -> dict[str, dict[str, float]]:
    rows: dict[str, dict[str, float]] = {}
    for previous, job in zip([None, *jobs], jobs, strict=False):
        sibling = previous is not None and dataclasses.replace(previous, shape=job.shape) == job
        result = worker.run(job, measure, job, settings, sibling)
        if result is None:
            continue
        row = row_of(result, rate)
        if not rows:
            print_row("workload", {column: column for column in row})
            print_row("-" * 36, {column: "-" * (len(column) - 1) + ":" for column in row})
        digits = {column: 0 if column.endswith(("µs", "kernels")) else 2 for column in row}
        print_row(
            job,
            {column: f"{value:.{digits[column]}f}" for column, value in row.items()},
        )
        if result.explanation:
            print(result.explanation)
        rows[str(job)] = row

    print(f"\n{len(rows)} of {len(jobs)} workloads ran.")
    for column in next(iter(rows.values()), {}):
        values = {name: row[column] for name, row in rows.items()}
        if column in ("of copy", "speed-up"):
            mean, worst = (
                statistics.geometric_mean(values.values()),
                min(values, key=values.__getitem__),
            )
            print(f"{column}: geometric mean {mean:.3f}, least {values[worst]:.2f} ({worst})")
        elif column.endswith("first s"):
            print(f"{column}: median {statistics.median(values.values()):.3f}")
    return rows


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "patterns",
        nargs="*",
        type=re.compile,
        help="run only workloads that match one of these",
    )
    add(
        "--suite",
        choices=["fixed", "sweep", "all"],
        default="all",
        help="sixteen fusions of fixed size, seven swept over symbolic sizes, or both",
    )
    add("--no-peers", action="store_true", help="leave out torch.compile and eager")
    add(
        "--compile-once",
        action="store_true",
        help="let torch.compile keep its kernels from one shape of a sweep to the next, which is "
        "quicker to run but leaves them tuned for the first",
    )
    add("--explain", action="store_true", help="print Fissure's plans and kernels")
    add(
        "--disable",
        action="append",
        default=[],
        metavar="NAME",
        help="a pass or scheduler",
    )
    add("--force", action="append", default=[], metavar="NAME", help="a scheduler")
    add(
        "--simulator",
        action="store_true",
        help="tiny sizes without a GPU; the times mean nothing",
    )
    add("--json", type=Path, metavar="FILE", help="also write the figures there")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    settings = Settings(
        device="cpu" if arguments.simulator else "cuda",
        peers=not arguments.no_peers,
        compile_once=arguments.compile_once,
        explain=arguments.explain,
        options=Options(disabled=arguments.disable, forced=arguments.force),
    )
    patterns = arguments.patterns or [re.compile("")]
    suites = {
        name: chosen
        for name, make in (("fixed", fixed_jobs), ("sweep", sweep_jobs))
        if arguments.suite in (name, "all")
        if (
            chosen := [
                j for j in make(arguments.simulator) if any(p.search(str(j)) for p in patterns)
            ]
        )
    }
    if not suites:
        print(f"no workload matches; they are {', '.join(WORKLOADS)}", file=sys.stderr)
        return 2

    # These caches would hand a dynamic graph the kernels that were tuned for an earlier shape.
    os.environ.update(TORCHINDUCTOR_FX_GRAPH_CACHE="0", TORCHINDUCTOR_AUTOGRAD_CACHE="0")
    worker = Worker()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as caches:
        for variable in (
            "FISSURE_CACHE_DIR",
            "TORCHINDUCTOR_CACHE_DIR",
            "TRITON_CACHE_DIR",
        ):
            os.environ[variable] = os.path.join(caches, variable)
        copy = worker.run("Copying on the GPU (--simulator needs none)", copy_rate, settings.device)
        if copy is None:
            return 2
        device, rate = copy
        print(f"{device}, torch {torch.__version__}, copy rate {rate / 1e3:.0f} GB/s")
        calls = worker.run("The cached call", cached_call, settings) or {}
        for name, time in calls.items():
            print(f"A cached call of a tiny fusion, {name}: {time:.1f} µs")
        figures = {"device": device, "copy GB/s": rate / 1e3, "cached call µs": calls}
        for name, jobs in suites.items():
            print()
            figures[name] = run_table(jobs, settings, worker, rate)
            if arguments.json:
                arguments.json.write_text(json.dumps(figures, indent=1))
        worker.close()
    return 1 if worker.failures else 0


if __name__ == "__main__":
    sys.exit(main())
