"""Measure the fuzzer on bugs that nobody chose: random one-line changes to compiler/.

Each mutant is built in a copy of the working tree and fuzzed on the simulator. A survivor either
changes no result, or shows a hole in the generator or the oracles.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The simulator never runs these.
NEEDS_A_GPU = ("compiler/cuda/", "compiler/torch/")

# clang-format puts spaces around binary operators, and none inside a template's brackets.
CHANGES = {
    "comparison": [
        (" < ", " <= "),
        (" <= ", " < "),
        (" > ", " >= "),
        (" >= ", " > "),
        (" == ", " != "),
        (" != ", " == "),
    ],
    "off-by-one": [(r" \+ 1\b", ""), (r" - 1\b", ""), (r" = 0;", " = 1;"), (r" = 1;", " = 2;")],
    "dropped statement": [
        (r"^\s+(if \(.*\) )?[\w.\[\]:>-]+(\(.*\)| [-+*|&]?= .*);$", ""),
        (r"^\s+if \(.*\) (continue|break|return\b.*);$", ""),
    ],
}


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}\n    - {self.before.strip()}\n    + {self.after.strip()}"


def mutants_of(tree: Path, file: str, changes: list[tuple[str, str]]) -> Iterator[Mutant]:
    for number, line in enumerate((tree / file).read_text().split("\n"), start=1):
        # Comments and the insides of strings are masked, and keep their length.
        code = re.sub(r'"(\\.|[^"\\])*"|//.*', lambda found: "_" * len(found[0]), line)
        for pattern, replacement in changes:
            for found in re.finditer(pattern, code):
                after = line[: found.start()] + replacement + line[found.end() :]
                yield Mutant(file, number, line, after)


def draw_mutants(tree: Path, files: list[str], seed: int) -> Iterator[Mutant]:
    """Yield mutants in random order, taking the kinds of change in turn."""
    sources = [
        file
        for file in files
        if file.startswith("compiler/")
        and file.endswith(".cpp")
        and not file.startswith(NEEDS_A_GPU)
    ]
    kinds = [
        [mutant for file in sources for mutant in mutants_of(tree, file, changes)]
        for changes in CHANGES.values()
    ]
    generator = random.Random(seed)
    for kind in kinds:
        generator.shuffle(kind)
    for one_of_each in zip(*kinds, strict=False):
        yield from one_of_each


class ScratchCheckout:
    """A copy of the working tree with its own build."""

    def __init__(self, files: list[str], options: argparse.Namespace) -> None:
        self.options = options
        self.tree: Path = options.out.resolve() / "tree"
        shutil.rmtree(self.tree, ignore_errors=True)
        for file in files:
            (self.tree / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, self.tree / file)
        (self.tree / ".venv").symlink_to(ROOT / ".venv")
        self.run("cmake", "--preset", "default").check_returncode()

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, cwd=self.tree, capture_output=True, text=True, check=False)

    def build(self) -> subprocess.CompletedProcess[str]:
        return self.run("ninja", "-C", "build/default", f"-j{self.options.jobs}", "fissure_cli")

    def fuzz(self, name: str) -> tuple[bool, str]:
        """Run a campaign up to its first failure. Say whether there was one, and what happened."""
        out = self.tree.parent / name
        shutil.rmtree(out, ignore_errors=True)
        # A mutant may loop for ever, and allocate as it goes.
        command = ["prlimit", f"--data={4 << 30}", "build/default/cli/fissure", "fuzz"]
        command += ["--device=sim", "--timeout=10s", "--reduce-time=1s", f"--out={out}"]
        command += [f"--{flag}={getattr(self.options, flag)}" for flag in ("time", "seed", "jobs")]
        with subprocess.Popen(
            command, cwd=self.tree, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as campaign:
            line = ""
            for line in campaign.stdout or []:
                if line.startswith("failed: "):
                    campaign.kill()
                    return True, line.removeprefix("failed: ").strip()
        if campaign.returncode != 0:
            return True, f"the campaign stopped: {line.strip()}"
        return False, f"{json.loads((out / 'summary.json').read_text())['cases']} cases"

    def write(self, mutant: Mutant, text: str) -> None:
        lines = (self.tree / mutant.file).read_text().split("\n")
        lines[mutant.line - 1] = text
        (self.tree / mutant.file).write_text("\n".join(lines))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=40, help="mutants that compile (%(default)s)")
    parser.add_argument("--time", default="30s", help="to fuzz each for (%(default)s)")
    parser.add_argument("--seed", type=int, default=1, help="of the mutants and the campaigns")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="for builds and campaigns")
    parser.add_argument(
        "--out", type=Path, default=ROOT / "build/mutants", help="folder to work in"
    )
    options = parser.parse_args()

    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    files = sorted(file for file in listing if (ROOT / file).is_file())
    checkout = ScratchCheckout(files, options)
    if (build := checkout.build()).returncode != 0:
        sys.exit(f"The unchanged tree does not build:\n{build.stdout}")
    failed, how = checkout.fuzz("unchanged")
    if failed:
        sys.exit(f"The unchanged compiler already fails ({how}), so no mutant can be judged.")

    tried = caught = 0
    for mutant in draw_mutants(checkout.tree, files, options.seed):
        if tried >= options.count:
            break
        checkout.write(mutant, mutant.after)
        if checkout.build().returncode == 0:
            tried += 1
            failed, how = checkout.fuzz(f"mutant-{tried}")
            caught += failed
            print(f"{tried}. {'caught' if failed else 'SURVIVED'} ({how}) {mutant}", flush=True)
        checkout.write(mutant, mutant.before)
    print(f"{caught} of {tried} mutants were caught.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
