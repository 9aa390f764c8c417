"""The kernel benchmark's figures, as Markdown."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from contenders import CONTENDERS, PEERS
from measure import Measurement


@dataclass
class Row:
    suite: str
    name: str
    calls: int | None
    results: dict[str, Measurement] = field(default_factory=dict)
    #: False if the time limit came first, so that a peer may be missing.
    finished: bool = False

    def time(self, contender: str) -> float | None:
        result = self.results.get(contender)
        return result.microseconds if result and not result.error else None

    def figures(self, bytes_per_microsecond: float) -> dict[str, float]:
        """By column. Only for a row that has Fissure's time."""
        ours = self.results["fissure"]
        floor = ours.moved_bytes / bytes_per_microsecond
        times = {name: time for name in CONTENDERS if (time := self.time(name))}
        figures = {"calls": self.calls} if self.calls else {}
        speeds = {name: time / ours.microseconds for name, time in times.items() if name in PEERS}
        return {
            **figures,
            "floor µs": floor,
            **{f"{name} µs": time for name, time in times.items()},
            "of copy": floor / ours.microseconds,
            **({"of best peer": min(speeds.values())} if speeds else {}),
            "kernels": ours.kernels,
            "scratch MB": ours.scratch_bytes / 1e6,
        }


_COLUMNS = [
    "calls",
    "floor µs",
    *(f"{name} µs" for name in CONTENDERS),
    "of copy",
    "of best peer",
    "kernels",
    "scratch MB",
]


def _cell(column: str, value: float | None) -> str:
    digits = 0 if column in ("calls", "kernels") else 1 if column.endswith("µs") else 2
    return ("" if value is None else f"{value:.{digits}f}").rjust(len(column))


def _table(figures: Mapping[str, Mapping[str, float]]) -> Iterable[str]:
    columns = [column for column in _COLUMNS if any(column in row for row in figures.values())]
    width = max(map(len, figures))
    lines = [
        ["workload".ljust(width), *columns],
        ["-" * width, *("-" * (len(column) - 1) + ":" for column in columns)],
        *(
            [name.ljust(width), *(_cell(column, row.get(column)) for column in columns)]
            for name, row in figures.items()
        ),
    ]
    return (f"| {' | '.join(cells)} |" for cells in lines)


def _ratios(title: str, ratios: Mapping[str, float], weights: Mapping[str, float]) -> str:
    worst = min(ratios, key=ratios.__getitem__)
    text = f"- {title}: geometric mean {statistics.geometric_mean(ratios.values()):.3f}"
    if weights:
        logs = [math.log(ratio) for ratio in ratios.values()]
        mean = statistics.fmean(logs, [weights[name] for name in ratios])
        text += f", weighted by time {math.exp(mean):.3f}"
    below = [sum(ratio < limit for ratio in ratios.values()) for limit in (0.9, 0.5)]
    return (
        f"{text}; of {len(ratios)}, {below[0]} are below 0.9 and {below[1]} below 0.5; "
        f"least {ratios[worst]:.2f} ({worst})"
    )


def report(rows: Sequence[Row], bytes_per_microsecond: float) -> Iterable[str]:
    """Of one suite."""
    timed = [row for row in rows if row.finished and row.time("fissure")]
    yield f"\n## {rows[0].suite}: {len(timed)} of {len(rows)} workloads ran\n"
    if not timed:
        return
    figures = {row.name: row.figures(bytes_per_microsecond) for row in timed}
    yield from _table(figures)
    yield ""
    # A fusion of a model weighs as much as the time that a training step spends in it.
    weights = {name: x["calls"] * x["fissure µs"] for name, x in figures.items() if "calls" in x}
    for column in ("of copy", "of best peer"):
        if ratios := {name: x[column] for name, x in figures.items() if x.get(column)}:
            yield _ratios(column, ratios, weights)
    for peer in PEERS:
        key = f"{peer} µs"
        if ratios := {name: x[key] / x["fissure µs"] for name, x in figures.items() if key in x}:
            yield _ratios(f"of {peer}", ratios, weights)
    for contender in ("fissure", *PEERS):
        firsts = [row.results[contender].first_call_seconds for row in timed if row.time(contender)]
        if firsts:
            yield f"- first call of {contender}: median {statistics.median(firsts):.3f} s"
