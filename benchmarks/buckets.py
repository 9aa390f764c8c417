"""Plants random sets of faults, and prints how well campaigns on the simulator tell them apart.

Each finding is put down to the faults under which, alone, its reduced case fails. A fault heads a
bucket, or shows only among the variants and alike cases in others' buckets, or is missed.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree


@dataclass(frozen=True)
class Outcome:
    buckets: int
    heading: set[str]
    within: set[str]
    missed: set[str]


def fissure(*words: object) -> str:
    command = [str(Path(sys.executable).with_name("fissure")), *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in (0, 1):
        sys.exit(result.stderr)
    return result.stdout


def failing_under(fault: str, cases: list[Path], junit: Path) -> list[Path]:
    fissure("replay", "--device=sim", f"--plant={fault}", f"--junit={junit}", *cases)
    tests = ElementTree.parse(junit).iter("testcase")
    return [
        case for case, test in zip(cases, tests, strict=True) if test.find("failure") is not None
    ]


def measure(faults: list[str], seed: int, time: str, out: Path) -> Outcome:
    planted = [f"--plant={fault}" for fault in faults]
    fissure("fuzz", "--device=sim", f"--seed={seed}", f"--time={time}", f"--out={out}", *planted)
    heads = sorted(out.glob("findings/*/case.fusion"))
    cases = [
        *heads,
        *out.glob("findings/*/variants/*/case.fusion"),
        *out.glob("findings/**/alike/*"),
    ]
    failing = {f: failing_under(f, cases, out / f"{f}.xml") if cases else [] for f in faults}
    found = {fault for fault in faults if failing[fault]}
    heading = {fault for fault in found if failing[fault][0] in heads}
    return Outcome(len(heads), heading, found - heading, set(faults) - found)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(2**32))
    parser.add_argument("--sets", type=int, default=20)
    parser.add_argument("--faults", type=int, default=5, help="in each set")
    parser.add_argument("--most", type=int, default=8, help="buckets that count as few enough")
    parser.add_argument("--time", default="30s", help="of each campaign")
    parser.add_argument("--out", type=Path, help="keep the campaigns in this new folder")
    return parser.parse_args()


def report(arguments: argparse.Namespace, folder: Path) -> None:
    names = [fault["name"] for fault in json.loads(fissure("faults", "--json"))]
    draw = random.Random(arguments.seed)
    print(f"Seed {arguments.seed}.\n")
    print("| set | buckets | heading a bucket | within another's | missed |\n|--:|--:|---|---|---|")
    outcomes = []
    for number in range(arguments.sets):
        faults = draw.sample(names, arguments.faults)
        outcome = measure(faults, draw.randrange(2**32), arguments.time, folder / str(number))
        outcomes.append(outcome)
        groups = (outcome.heading, outcome.within, outcome.missed)
        cells = " | ".join(", ".join(sorted(group)) for group in groups)
        print(f"| {number} | {outcome.buckets} | {cells} |", flush=True)
    counts = [outcome.buckets for outcome in outcomes]
    print(
        f"\n{min(counts)} to {max(counts)} buckets, with a median of {statistics.median(counts):g}."
        f" {sum(len(o.heading) for o in outcomes)} faults headed a bucket,"
        f" {sum(len(o.within) for o in outcomes)} were within another's,"
        f" and {sum(len(o.missed) for o in outcomes)} were missed."
        f" {sum(not o.missed and o.buckets <= arguments.most for o in outcomes)} of the"
        f" {len(outcomes)} campaigns reported every fault, in at most {arguments.most} buckets."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parsed = parse_arguments()
        report(parsed, parsed.out or Path(scratch))
