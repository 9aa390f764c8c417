"""Cases a second against torch.compile: a campaign beside a plain loop, on the same cases.

The plain loop calls torch.compile once for each case and makes its calls. It judges nothing. Both
get the same cores, and both start from a new process, with the host compiler's headers cached.
"""

import argparse
import contextlib
import copy
import itertools
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from fissure.targets import Call, Program, Target
from fissure.targets.inductor import Inductor

KNOWN = Path(__file__).parents[1] / "corpus/inductor-cpu/known-bugs.json"

PLAIN_LOOP = """
import contextlib, runpy, sys, torch, torch._inductor.config
torch.set_num_threads(1)
torch._inductor.config.compile_threads = 1
torch._inductor.config.fx_graph_cache = False
torch._dynamo.config.recompile_limit = 64
for stem in sys.argv[1:]:
    shapes, calls = torch.load(stem + ".pt")
    fusion = runpy.run_path(stem + ".py", dict(torch=torch, device="cpu"))["fusion"]
    torch.compiler.reset()
    dynamic = dict(static=False, dynamic=True).get(shapes)
    compiled = torch.compile(fusion, dynamic=dynamic, fullgraph=True)
    with contextlib.suppress(Exception):
        for inputs in calls:
            compiled(*inputs)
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


def fissure(*words: object, **variables: str) -> None:
    command = [os.environ.get("FISSURE", "fissure"), *map(str, words), "--device=cpu"]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if result.returncode > 1:
        sys.exit(result.stdout + result.stderr)


def record(folder: Path, *words: object) -> list[Path]:
    folder.mkdir()
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    fissure(*words, "--target=target_throughput:Recorder", RECORDS=str(folder), PYTHONPATH=path)
    return [file.with_suffix("") for file in sorted(folder.glob("*.fusion"))]


def timed(work: Callable[[], None]) -> tuple[float, float]:
    """On the clock, and on the processors."""

    def now() -> tuple[float, float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.monotonic(), usage.ru_utime + usage.ru_stime

    before = now()
    work()
    return now()[0] - before[0], now()[1] - before[1]


def plain_loop(stems: Sequence[Path], work: Path, arguments: argparse.Namespace) -> None:
    variables = {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_CACHE_DIR": tempfile.mkdtemp(dir=work)}
    with contextlib.ExitStack() as running:
        for job in range(arguments.jobs):
            command = [arguments.python, "-c", PLAIN_LOOP, *stems[job :: arguments.jobs]]
            running.enter_context(
                subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.DEVNULL)
            )


def compare(name: str, stems: list[Path], work: Path, arguments: Any, *options: object) -> None:
    corpus, out = Path(tempfile.mkdtemp(dir=work)), Path(tempfile.mkdtemp(dir=work))
    for number, stem in enumerate(stems):
        shutil.copy(stem.with_suffix(".fusion"), corpus / f"{number:06}.fusion")
    words = ["fuzz", "--target=inductor", "--python", arguments.python, "--corpus", corpus]
    plain = timed(lambda: plain_loop(stems, work, arguments))
    whole = timed(lambda: fissure(*words, "--jobs", arguments.jobs, "--out", out, *options))
    # Triage goes on after the last case, where a longer campaign would go on fuzzing too.
    (run,) = json.loads((out / "campaign.json").read_text())["runs"]
    seconds = min(sample["seconds"] for sample in run["timeline"] if sample["cases"] == len(stems))
    failures = sum(found["hits"] for found in [*run["findings"], *run["suspects"]])
    rates = [len(stems) / plain[0], len(stems) / seconds, plain[0] / seconds]
    cells = [name, len(stems), failures, *(f"{x:.2f}" for x in rates), int(plain[1]), int(whole[1])]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--python", default=sys.executable, help="an interpreter with torch")
    parser.add_argument("--only", choices=["fuzzing", "known"])
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        limits = [f"--cases={arguments.cases}", f"--seed={arguments.seed}", "--jobs=1"]
        generated = record(work / "generated", "fuzz", *limits, "--out", work / "recording")
        print("| | cases | failures | loop's cases/s | campaign's | ratio | loop's CPU s | ours |")
        print("|---|--:|--:|--:|--:|--:|--:|--:|")
        if arguments.only != "known":
            compare("No reduction", generated, work, arguments, "--reduce-time=1ms")
        if arguments.only != "fuzzing":
            bugs = json.loads(KNOWN.read_text())["bugs"]
            ten = [KNOWN.parent / bug["case"] for bug in bugs[:: len(bugs) // 10][:10]]
            firing = itertools.cycle(record(work / "known", "replay", *ten))
            mixed = [next(firing) if i % 10 == 0 else stem for i, stem in enumerate(generated)]
            compare("Every tenth case a known bug", mixed, work, arguments, "--known", KNOWN)


if __name__ == "__main__":
    main()
