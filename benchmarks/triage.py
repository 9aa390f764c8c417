"""Plants random sets of faults, and prints how well campaigns on the simulator tell them apart.

`grouping` plants a few at once, and counts the findings. A finding is put down to the faults under
which, alone, its reduced case fails. A fault heads a finding, lies only among the variants of
another's, or is missed.

`known` plants a set, and lists all findings of two nights as known. A third night should then be
quiet, and a fourth, with one more fault, should report that one as new.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree


@dataclass
class Bench:
    command: Path
    length: str  # As an option of `fissure fuzz`.
    jobs: int
    draw: random.Random

    def fissure(self, *words: object) -> str:
        result = subprocess.run([self.command, *map(str, words)], capture_output=True, text=True)
        # A campaign that had no time to decide every failure has still written its findings.
        if result.returncode not in (0, 1) and "resume the campaign" not in result.stderr:
            sys.exit(result.stderr)
        return result.stdout

    def faults(self, count: int) -> list[str]:
        names = [fault["name"] for fault in json.loads(self.fissure("faults", "--json"))]
        return self.draw.sample(names, count)

    def night(self, faults: Iterable[str], seed: int, out: Path, *more: str) -> list[Path]:
        """Gives the folders of its new findings."""
        limits = self.length, f"--jobs={self.jobs}", f"--seed={seed}"
        planted = f"--plant={','.join(faults)}"
        self.fissure("fuzz", "--device=sim", *limits, planted, f"--out={out}", *more)
        findings = json.loads((out / "summary.json").read_text())["findings"]
        return [out / finding["dir"] for finding in findings if finding["status"] == "new"]

    def fails_alone(self, fault: str, cases: Sequence[Path], junit: Path) -> bool:
        if not cases:
            return False
        self.fissure("replay", "--device=sim", f"--plant={fault}", f"--junit={junit}", *cases)
        return ElementTree.parse(junit).find(".//failure") is not None


def cases_in(findings: Iterable[Path], pattern: str = "case.fusion") -> list[Path]:
    return [case for finding in findings for case in finding.glob(pattern)]


def grouping(bench: Bench, sets: int, size: int, folder: Path) -> None:
    print("| set | faults found | findings | within another's | missed |\n|--:|--:|--:|---|---|")
    counts, exact, within_count, missed_count = [], 0, 0, 0
    for number in range(sets):
        faults, out = bench.faults(size), folder / str(number)
        findings = bench.night(faults, bench.draw.randrange(2**32), out)
        heads, variants = cases_in(findings), cases_in(findings, "variants/*/case.fusion")
        rest = [f for f in faults if not bench.fails_alone(f, heads, out / "replay.xml")]
        within = [f for f in rest if bench.fails_alone(f, variants, out / "replay.xml")]
        missed = [fault for fault in rest if fault not in within]
        found = size - len(missed)
        counts.append(len(findings))
        exact += not within and len(findings) <= found + 1
        within_count += len(within)
        missed_count += len(missed)
        cells = number, found, len(findings), ", ".join(within), ", ".join(missed)
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print(
        f"\n{min(counts)} to {max(counts)} findings; the median is {statistics.median(counts):g}."
        f" Of {sets * size} faults, {within_count} lay within another's finding, and {missed_count}"
        f" were missed. In {exact} of {sets} sets, each fault that was found headed a finding, with"
        " at most one finding more."
    )


def known(bench: Bench, sets: int, size: int, folder: Path) -> None:
    print("| set | listed | new on the third night | falsely so | added | it was |")
    print("|--:|--:|--:|--:|---|---|")
    noise, verdicts = [], []
    for number in range(sets):
        added, *faults = bench.faults(size + 1)
        out = folder / str(number)
        listing = out / "known" / "known-bugs.json"
        listing.parent.mkdir(parents=True)
        listing.write_text('{"version": 2, "bugs": []}')
        option = f"--known={listing}"
        seeds = [bench.draw.randrange(2**32) for _ in range(4)]
        for night in (0, 1):
            for finding in bench.night(faults, seeds[night], out / str(night), option):
                if not (finding / "before").exists():
                    bench.fissure("promote", finding, option)
        third = bench.night(faults, seeds[2], out / "quiet", option)
        # A fault that the first two nights missed is rightly new, once.
        replay, kept = out / "replay.xml", sorted(listing.parent.glob("*.fusion"))
        shown = [f for f in faults if bench.fails_alone(f, cases_in(third), replay)]
        noise.append(
            max(len(third) - sum(not bench.fails_alone(f, kept, replay) for f in shown), 0)
        )
        new = bench.night([*faults, added], seeds[3], out / "added", option)
        if bench.fails_alone(added, cases_in(new, "**/case.fusion"), out / "replay.xml"):
            verdicts.append("new")
        elif not bench.night([added], seeds[3], out / "alone"):
            verdicts.append("not found alone")
        else:
            everything = cases_in([out / "added" / "findings"], "**/case.fusion")
            is_filed = bench.fails_alone(added, everything, out / "replay.xml")
            verdicts.append("filed as known" if is_filed else "not reached")
        listed = len(json.loads(listing.read_text())["bugs"])
        cells = number, listed, len(third), noise[-1], added, verdicts[-1]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    fates = ", ".join(f"{verdicts.count(one)} {one}" for one in sorted(set(verdicts)))
    print(
        f"\nThe added faults: {fates}. {sum(map(bool, noise))} of {sets} nights with no other fault"
        f" had false new findings, with a median of {statistics.median(noise):g}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["grouping", "known"])
    parser.add_argument("--seed", type=int, default=random.randrange(2**32))
    parser.add_argument("--sets", type=int, default=20)
    parser.add_argument("--faults", type=int, help="in each set (5 for grouping, 10 for known)")
    parser.add_argument("--cases", type=int, default=1000, help="of each campaign")
    parser.add_argument("--time", help="of each campaign, in the place of --cases")
    parser.add_argument("--jobs", type=int, default=2, help="of each campaign")
    parser.add_argument("--command", type=Path, default=Path(sys.executable).with_name("fissure"))
    parser.add_argument("--out", type=Path, help="keep the campaigns in this new folder")
    given = parser.parse_args()
    length = f"--time={given.time}" if given.time else f"--cases={given.cases}"
    bench = Bench(given.command, length, given.jobs, random.Random(given.seed))
    measure, size = (grouping, 5) if given.measure == "grouping" else (known, 10)
    print(f"Seed {given.seed}.\n")
    with tempfile.TemporaryDirectory() as scratch:
        measure(bench, given.sets, given.faults or size, given.out or Path(scratch))


if __name__ == "__main__":
    main()
