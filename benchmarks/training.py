"""Trains five models in eager, under Inductor and under Fissure. See docs/measurements.md."""

import argparse
import json
import os
import statistics
import tempfile
import time
import traceback
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, wait
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import models
import torch

CONTENDERS = ("eager", "inductor", "fissure")
WARM_UPS, ROUNDS, STEPS = 2, 3, 4


@dataclass
class Figures:
    first_step_s: float
    step_ms: float
    peak_mb: float
    kernels: int


class Trainer:
    """One model under one contender, in a process of its own, with empty caches."""

    current: "Trainer"

    def __init__(self, name: str, contender: str, setup: models.Setup, folder: Path) -> None:
        for cache in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "FISSURE_CACHE_DIR"):
            os.environ[cache] = str(folder / name / contender / cache)
        self.label = f"{name}-{contender}"
        self.contender = contender
        self.on_gpu = setup.device == "cuda"
        # Starting CUDA's libraries is no part of compiling.
        small = models.make(name, replace(setup, tiny=True))
        small.loss(small.model).backward()
        self.task = models.make(name, setup)
        self.optimizer = torch.optim.AdamW(self.task.model.parameters(), lr=1e-4, fused=True)
        self.model: Any = self.task.model
        self.reports: list[Any] = []
        self.first_step_s = 0.0
        Trainer.current = self

    def step(self) -> None:
        with torch.autocast("cuda" if self.on_gpu else "cpu", torch.bfloat16):
            loss = self.task.loss(self.model)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def seconds(self, steps: int) -> float:
        """Per step."""
        start = time.perf_counter()
        for _ in range(steps):
            self.step()
        if self.on_gpu:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps

    def compile(self) -> None:
        if self.contender != "eager":
            options = {"explain": self.reports.append} if self.contender == "fissure" else None
            self.model = torch.compile(self.model, backend=self.contender, options=options)  # type: ignore[arg-type]
        self.first_step_s = self.seconds(1)
        torch.cuda.empty_cache()

    def measure(self, details: Path | None) -> Figures:
        self.seconds(WARM_UPS)
        if self.on_gpu:
            torch.cuda.reset_peak_memory_stats()
        step_ms = 1e3 * statistics.median(self.seconds(STEPS) for _ in range(ROUNDS))
        peak_mb = torch.cuda.max_memory_allocated() / 2**20 if self.on_gpu else 0

        kernels = defaultdict(list)
        if self.on_gpu:
            activities = [torch.profiler.ProfilerActivity.CUDA]
            with torch.profiler.profile(activities=activities, acc_events=True) as profile:
                self.seconds(1)
            for event in profile.events() or []:
                if event.device_type.name == "CUDA":
                    kernels[event.name].append(round(event.device_time, 1))
        torch.cuda.empty_cache()
        if details:
            self.save_details(details, kernels)
        return Figures(self.first_step_s, step_ms, peak_mb, sum(map(len, kernels.values())))

    def save_details(self, folder: Path, kernels: dict[str, list[float]]) -> None:
        folder = folder / self.label
        folder.mkdir(parents=True, exist_ok=True)
        slowest_first = sorted(kernels.items(), key=lambda kernel: -sum(kernel[1]))
        (folder / "kernels.json").write_text(json.dumps(dict(slowest_first)))
        for graph, report in enumerate(self.reports):
            stem = f"{graph}-{report.kind}"
            (folder / f"{stem}.txt").write_text(f"{report}\n\n{report.code}\n")
            for number, fusion in enumerate(report.fusions):
                (folder / f"{stem}-{number}.fusion").write_text(str(fusion.case))


def _call(method: str, *arguments: Any) -> Any:
    try:
        return getattr(Trainer.current, method)(*arguments)
    except Exception:
        raise RuntimeError(traceback.format_exc()) from None  # Dynamo's errors can't be pickled.


def run(arguments: argparse.Namespace, folder: Path) -> dict[tuple[str, str], Figures]:
    """Up to `jobs` processes compile at once. Then each has the machine to itself to be timed."""
    setup = models.Setup("cpu", tiny=True) if arguments.simulator else models.Setup("cuda")
    pending = [(name, contender) for contender in arguments.contenders for name in arguments.models]
    figures = {}
    while pending:
        workers = {
            job: ProcessPoolExecutor(1, get_context("spawn"), Trainer, (*job, setup, folder))
            for job in pending[: arguments.jobs]
        }
        del pending[: arguments.jobs]
        compiling = {job: worker.submit(_call, "compile") for job, worker in workers.items()}
        wait(compiling.values())
        for job, worker in workers.items():
            if error := compiling[job].exception():
                print(*job, "failed:", error, flush=True)
                continue
            figures[job] = worker.submit(_call, "measure", arguments.details).result()
            print(*job, figures[job], flush=True)
        for worker in workers.values():
            worker.shutdown()
    return figures


def print_table(figures: dict[tuple[str, str], Figures]) -> None:
    print("\n| model | under | step ms | peak MB | first step s | kernels |")
    print("|---|---|--:|--:|--:|--:|")
    for (name, contender), x in sorted(figures.items(), key=lambda row: row[0][0]):
        print(
            f"| {name} | {contender} | {x.step_ms:.1f} | {x.peak_mb:.0f} | {x.first_step_s:.1f} "
            f"| {x.kernels} |"
        )
    pairs = [
        (ours, figures[name, "inductor"])
        for (name, contender), ours in figures.items()
        if contender == "fissure" and (name, "inductor") in figures
    ]
    if pairs:
        speed = statistics.geometric_mean(b.step_ms / a.step_ms for a, b in pairs)
        first = statistics.geometric_mean(a.first_step_s / b.first_step_s for a, b in pairs)
        print(f"\nIn the geometric mean, Fissure has {speed:.3f} times Inductor's speed,")
        print(f"and its first step takes {first:.2f} times as long.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=models.MODELS, default=list(models.MODELS))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--jobs", type=int, default=1, help="compilations side by side")
    parser.add_argument("--details", type=Path, help="a folder for profiles, graphs and fusions")
    parser.add_argument("--simulator", action="store_true", help="tiny models on the CPU")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not arguments.simulator and not torch.cuda.is_available():
        parser.error("there is no GPU; --simulator runs tiny models on the CPU")
    with tempfile.TemporaryDirectory() as folder:
        figures = run(arguments, Path(folder))
    print_table(figures)
    if len(figures) < len(arguments.models) * len(arguments.contenders):
        raise SystemExit("some runs failed")


if __name__ == "__main__":
    main()
