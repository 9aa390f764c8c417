"""Cases a second against torch.compile: a campaign beside a plain loop, on the same cases.

The plain loop calls torch.compile once for each case and makes its calls. It judges nothing. Both
get the same cores. The clock starts when each has warmed up, and stops with the last case.

On a machine that has other work, `--cpu-time` runs both at once and counts each one's CPU time.
"""

import argparse
import bisect
import contextlib
import copy
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from fissure.targets import Call, Program, Target
from fissure.targets.inductor import Inductor

KNOWN = Path(__file__).parents[1] / "corpus/inductor-cpu/known-bugs.json"

PLAIN_LOOP = """
import contextlib, os, runpy, sys, torch, torch._inductor.config
torch.set_num_threads(1)
torch._inductor.config.compile_threads = 1
torch._inductor.config.fx_graph_cache = False
torch._dynamo.config.recompile_limit = 64
torch.compile(lambda x: x.sin().sum(0), dynamic=True)(torch.ones(20, 21))
print(flush=True)
sys.stdin.read()
before = sum(os.times()[:4])
for stem in sys.argv[1:]:
    shapes, calls = torch.load(stem + ".pt")
    fusion = runpy.run_path(stem + ".py", dict(torch=torch, device="cpu"))["fusion"]
    torch.compiler.reset()
    dynamic = dict(static=False, dynamic=True).get(shapes)
    compiled = torch.compile(fusion, dynamic=dynamic, fullgraph=True)
    with contextlib.suppress(Exception):
        for inputs in calls:
            compiled(*inputs)
print(sum(os.times()[:4]) - before)
"""


class Recorder(Target):
    """Saves what Inductor would be given, in the folder that RECORDS names."""

    support, contract = Inductor.support, Inductor.contract

    def compile(self, program: Program) -> Call:
        stem = Path(os.environ["RECORDS"], f"{time.monotonic_ns():020}")
        stem.with_suffix(".fusion").write_text(program.text)
        stem.with_suffix(".py").write_text(program.torch_source)
        fusion, calls = program.torch_function(), []

        def call(*inputs: Any) -> Sequence[Any]:
            calls.append(copy.deepcopy(inputs))
            torch.save((program.style.get("shapes"), calls), stem.with_suffix(".pt"))
            return fusion(*inputs)

        return call


def cpu_seconds(pid: int) -> float:
    """Of a process and all that descend from it, dead or alive."""
    parents, ticks = {}, {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = stat.read_bytes().rpartition(b")")[2].split()
            parents[int(stat.parent.name)] = int(fields[1])
            ticks[int(stat.parent.name)] = sum(map(int, fields[11:15]))
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return sum(ticks.get(member, 0) for member in family) / os.sysconf("SC_CLK_TCK")


@dataclass
class Readings:
    """The clocks of a command, from when its target has started."""

    wall: list[float] = field(default_factory=list)
    cpu: list[float] = field(default_factory=list)

    def cpu_until(self, wall: float) -> float:
        return max(self.cpu[: bisect.bisect_left(self.wall, wall) + 1]) - self.cpu[0]


def fissure(*words: object, **variables: str) -> Readings:
    command = [os.environ.get("FISSURE", "fissure"), *map(str, words), "--device=cpu"]
    began, readings = time.monotonic(), Readings()
    with (
        subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE) as running,
        ThreadPoolExecutor() as pool,
    ):
        assert running.stdout
        running.stdout.readline()
        rest = pool.submit(running.stdout.read)
        while not rest.done():
            readings.wall.append(time.monotonic() - began)
            readings.cpu.append(cpu_seconds(running.pid))
            time.sleep(0.5)
    if running.returncode > 1:
        sys.exit(running.returncode)
    return readings


def record(folder: Path, *words: object) -> list[Path]:
    folder.mkdir()
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    fissure(*words, "--target=target_throughput:Recorder", RECORDS=str(folder), PYTHONPATH=path)
    return [file.with_suffix("") for file in sorted(folder.glob("*.fusion"))]


def plain_loop(stems: Sequence[Path], work: Path, arguments: argparse.Namespace) -> float:
    variables = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_CACHE_DIR": tempfile.mkdtemp(dir=work)}
    loops = [
        subprocess.Popen(
            [arguments.python, "-c", PLAIN_LOOP, *stems[job :: arguments.jobs]],
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        for job in range(arguments.jobs)
    ]
    for loop in loops:
        assert loop.stdout and loop.stdout.readline(), "the plain loop did not start"
    began = time.monotonic()

    def finish(loop: subprocess.Popen[bytes]) -> float:
        printed, _ = loop.communicate()
        assert loop.returncode == 0, "a case has crashed the plain loop; try another --seed"
        return float(printed.split()[-1]) if arguments.cpu_time else time.monotonic() - began

    # As if the cases had been shared out evenly.
    with ThreadPoolExecutor(len(loops)) as pool:
        return statistics.mean(pool.map(finish, loops))


def compare(name: str, stems: list[Path], work: Path, arguments: Any, *options: object) -> None:
    corpus, out = Path(tempfile.mkdtemp(dir=work)), Path(tempfile.mkdtemp(dir=work))
    for number, stem in enumerate(stems):
        shutil.copy(stem.with_suffix(".fusion"), corpus / f"{number:06}.fusion")
    words = ["fuzz", "--target=inductor", "--python", arguments.python, "--corpus", corpus]
    with ThreadPoolExecutor(2 if arguments.cpu_time else 1) as pool:
        loop = pool.submit(plain_loop, stems, work, arguments)
        campaign = pool.submit(fissure, *words, "--jobs", arguments.jobs, "--out", out, *options)
    plain, clocks = loop.result(), campaign.result()
    # Triage goes on after the last case, where a longer campaign would go on fuzzing too.
    (run,) = json.loads((out / "campaign.json").read_text())["runs"]
    end = min(at["seconds"] for at in run["timeline"] if at["cases"] == len(stems))
    ours = clocks.cpu_until(end) / arguments.jobs if arguments.cpu_time else end - clocks.wall[0]
    failures = sum(found["hits"] for found in [*run["findings"], *run["suspects"]])
    rates = [len(stems) / plain, len(stems) / ours, plain / ours]
    cells = [name, len(stems), failures, *(f"{x:.2f}" for x in rates)]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=400)
    parser.add_argument("--max-ops", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--python", default=sys.executable, help="an interpreter with torch")
    parser.add_argument("--only", choices=["fuzzing", "known"])
    parser.add_argument("--cpu-time", action="store_true")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        limits = [f"--cases={arguments.cases}", f"--seed={arguments.seed}", "--jobs=1"]
        limits += [f"--max-ops={arguments.max_ops}", "--language=fusion"]
        generated = record(work / "generated", "fuzz", *limits, "--out", work / "recording")
        print("| | cases | failures | loop's cases/s | campaign's | ratio |")
        print("|---|--:|--:|--:|--:|--:|")
        if arguments.only != "known":
            compare("No reduction", generated, work, arguments, "--reduce-time=1ms")
        if arguments.only != "fuzzing":
            bugs = json.loads(KNOWN.read_text())["bugs"]
            ten = [KNOWN.parent / bug["cases"][0] for bug in bugs[:: len(bugs) // 10][:10]]
            firing = itertools.cycle(record(work / "known", "replay", *ten))
            mixed = [next(firing) if i % 10 == 0 else stem for i, stem in enumerate(generated)]
            compare("Every tenth case a known bug", mixed, work, arguments, "--known", KNOWN)


if __name__ == "__main__":
    main()
