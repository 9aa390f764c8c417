"""What became of one graph, for `options={"explain": print}`."""

from collections import Counter
from dataclasses import dataclass, field

from fissure._case import Case


@dataclass
class FusionReport:
    #: The ATen ops that it computes, in order, without views.
    ops: list[str]
    #: The fusion with the shapes that were traced, as `fissure explain` and `fissure replay` take.
    case: Case
    #: How often the graph calls it. Layers with equal shapes share their fusions.
    calls: int = 0


@dataclass(frozen=True)
class UnfusedOp:
    op: str
    reason: str


@dataclass
class GraphReport:
    #: "inference", "forward" or "backward".
    kind: str
    fusions: list[FusionReport] = field(default_factory=list)
    unfused: list[UnfusedOp] = field(default_factory=list)
    #: The Python function that runs the graph.
    code: str = ""
    #: If CUDA graphs were asked for and this graph runs without them, the reason.
    uncaptured: str | None = None

    @property
    def fused_op_count(self) -> int:
        return sum(len(fusion.ops) * fusion.calls for fusion in self.fusions)

    def __str__(self) -> str:
        total = self.fused_op_count + len(self.unfused)
        lines = [f"{self.kind} graph: {self.fused_op_count} of {total} ops are fused"]
        for number, fusion in enumerate(self.fusions):
            lines.append(f"  {_counted(f'fusion {number}', fusion.calls)}: {summary(fusion.ops)}")
        for unfused, count in Counter(self.unfused).items():
            lines.append(f"  {_counted(unfused.op, count)} is not fused: {unfused.reason}")
        if self.uncaptured:
            lines.append(f"  no CUDA graph: {self.uncaptured}")
        return "\n".join(lines)


def summary(ops: list[str]) -> str:
    return ", ".join(_counted(op.removeprefix("aten."), n) for op, n in Counter(ops).items())


def _counted(name: str, count: int) -> str:
    return name if count == 1 else f"{name} ({count} times)"
