"""Choosing what runs together.

The ATen calls keep their order, so the gaps between them are the places where fusions can run. Each
fusible node is given a gap, and a gap's nodes make one region. That can never form a cycle, and it
leaves the cutting of a region into kernels to the compiler.

A node goes as late as it can, next to the call that needs it, since there it meets all the other
producers of that call's operands. But a node that no call needs, or that is much smaller than what
it would keep alive by waiting, goes next to its operands: so a bias's gradient is summed by the
kernel that computes its terms. What costs nothing to repeat has no gap, and is inlined in every
region that reads it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import torch
from torch.fx import Node

from fissure._backend.analysis import MOST_OPS, Analysis, is_update
from fissure._backend.layouts import byte_count
from fissure._backend.lowering.pointwise import COPIES
from fissure._backend.nodes import is_item, is_random, is_view, operand, tensors_of, traced

# A node may wait while it keeps alive at most this many times its own bytes.
_MOST_HELD = 8


@dataclass(eq=False)
class Region:
    device: torch.device
    #: In an order in which they can run, with those that are inlined.
    nodes: dict[Node, None] = field(default_factory=dict)
    inputs: dict[Node, None] = field(default_factory=dict)
    outputs: dict[Node, None] = field(default_factory=dict)


def find_regions(analysis: Analysis) -> list[Node | Region]:
    """The ATen calls and the regions, in the order in which they run."""
    return _Placement(analysis).steps()


def _bytes(node: Node) -> int:
    return sum(map(byte_count, tensors_of(node)))


class _Placement:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.order = {node: position for position, node in enumerate(analysis.graph.nodes)}
        self.inlined = {node for node in analysis.reads if self._is_free(node)}
        self.placed = [node for node in analysis.reads if node not in self.inlined]
        self.calls = [
            node for node in self.order if node.op == "call_function" and node not in analysis.reads
        ]
        #: The gap just before a call has that call's number.
        self.call_numbers = {call: number for number, call in enumerate(self.calls)}

        #: The calls and placed nodes that each node waits for, and the reverse.
        self.producers: dict[Node, list[Node]] = {}
        self.consumers: dict[Node, list[Node]] = defaultdict(list)
        for node in self.order:
            found: dict[Node, None] = {}
            for x in [*analysis.operands(node), *analysis.after[node]]:
                if x in self.inlined:
                    found.update(dict.fromkeys(self.producers[x]))
                elif x.op == "call_function":
                    found[x] = None
            self.producers[node] = list(found)
            if node.op == "call_function" and node not in self.inlined:
                for producer in found:
                    self.consumers[producer].append(node)

    def _is_free(self, node: Node) -> bool:
        analysis = self.analysis
        if is_view(node) or is_item(node):
            return True
        if node in analysis.exposed or node in analysis.volatile or is_update(node):
            return False
        reads = analysis.reads[node]
        if node.target in COPIES and reads:
            return bool(traced(node).dtype.itemsize >= traced(reads[0]).dtype.itemsize)
        return not reads and not is_random(node)

    def _gaps(self) -> dict[Node, int]:
        gaps = dict(self.call_numbers)

        def before_consumers(node: Node, default: int) -> int:
            return min((gaps[x] for x in self.consumers[node]), default=default)

        for node in reversed(self.placed):
            gaps[node] = before_consumers(node, default=len(self.calls))
        shrinking = self._shrinking(gaps)
        awaited = set(self.calls)
        for node in reversed(self.placed):
            if node not in shrinking and not awaited.isdisjoint(self.consumers[node]):
                awaited.add(node)
        for node in self.placed:
            if node not in awaited:
                ready = (gaps[x] + (x in self.call_numbers) for x in self.producers[node])
                gaps[node] = max(ready, default=0)
        # What only leads to such a node, as the backward pass's recomputed values do, joins it.
        for node in reversed(self.placed):
            if node not in shrinking:
                gaps[node] = before_consumers(node, default=gaps[node])
        return gaps

    def _shrinking(self, latest: dict[Node, int]) -> set[Node]:
        """Reductions, and every so often a partial sum of many calls' results."""
        shrinking = set()
        held: dict[Node, dict[Node, int]] = {}
        for node in self.placed:
            sources: dict[Node, int] = {}
            for x in self.producers[node]:
                waits_too = x in held and latest[x] == latest[node]
                sources.update(held[x] if waits_too else {x: _bytes(x)})
            if sum(sources.values()) > _MOST_HELD * _bytes(node):
                shrinking.add(node)
            else:
                held[node] = sources
        return shrinking

    def _depth_first(self, nodes: list[Node]) -> Iterable[Node]:
        """The compiler merges neighbours, so each parameter of an optimizer is finished in turn."""
        members = set(nodes)
        done: dict[Node, None] = {}
        pending = nodes[::-1]
        while pending:
            node = pending.pop()
            if node in done:
                continue
            if missing := [x for x in self.producers[node] if x in members and x not in done]:
                pending += [node, *reversed(missing)]
            else:
                done[node] = None
                pending += [x for x in reversed(self.consumers[node]) if x in members]
        return done

    def _regions(self, nodes: list[Node]) -> Iterator[Region]:
        region, op_count = None, 0
        for node in self._depth_first(nodes):
            device = tensors_of(node)[0].device
            if region is None or region.device != device or op_count > MOST_OPS:
                region, op_count = Region(device), 0
                yield region
            for x in self._with_inlined(node, region):
                region.nodes[x] = None
                op_count += self.analysis.op_counts[x]

    def _with_inlined(self, node: Node, region: Region) -> list[Node]:
        """The node, and what it reads that the region can compute but lacks. Notes the rest."""
        found, pending = {node}, [node]
        while pending:
            for x in self.analysis.reads[pending.pop()]:
                if x in found or x in region.nodes:
                    continue
                is_result = is_item(x) and not is_view(x)
                if x in self.inlined and (not is_result or operand(x) in region.nodes):
                    found.add(x)
                    pending.append(x)
                else:
                    region.inputs[x] = None
        return sorted(found, key=self.order.__getitem__)

    def steps(self) -> list[Node | Region]:
        gaps = self._gaps()
        members = defaultdict(list)
        for node in self.placed:
            members[gaps[node]].append(node)
        steps: list[Node | Region] = []
        for gap in range(len(self.calls) + 1):
            steps += self._regions(members[gap])
            steps += self.calls[gap : gap + 1]

        regions = [step for step in steps if isinstance(step, Region)]
        stored = self.analysis.exposed.union(*(region.inputs for region in regions))
        for region in regions:
            for node in list(region.nodes):
                if node in self.inlined or is_update(node):
                    continue
                results = [node] if isinstance(traced(node), torch.Tensor) else node.users
                for result in results:
                    if result in stored and traced(result) is not None:
                        region.nodes[result] = region.outputs[result] = None
        return steps
