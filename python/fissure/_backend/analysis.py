"""Which nodes of a graph can be fused, what each of them reads, and why the others can't.

The lowering rules are the only authority: each node is lowered on its own, as a trial.
"""

from collections import defaultdict

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from fissure._backend.builder import Builder, Input, Randomness, Unfusible
from fissure._backend.layouts import is_dense, is_expanded, overlaps_itself
from fissure._backend.lowering import Lowerer
from fissure._backend.nodes import (
    aten,
    is_item,
    is_view,
    op_of,
    operand,
    tensors_of,
    traced,
    written_by,
)
from fissure._backend.symbols import SYMBOLIC, Symbols

#: Of one fusion. It is well below the compiler's limit, and leaves room for what is inlined.
MOST_OPS = 4000

_SHAPE_QUERIES = {
    aten.sym_size.int,
    aten.sym_stride.int,
    aten.sym_numel.default,
    aten.sym_storage_offset.default,
}


def is_update(node: Node) -> bool:
    """AOTAutograd ends a graph with one `copy_` for each input that the program changed."""
    return node.target is aten.copy_.default


class Analysis:
    def __init__(self, graph: Graph, lowerer: Lowerer) -> None:
        self.graph = graph
        self.symbols = Symbols()
        #: For each node that can be fused, the tensors that it reads. `zeros_like` reads none.
        self.reads: dict[Node, list[Node]] = {}
        self.op_counts: dict[Node, int] = defaultdict(int)
        #: For each op that can't, the reason.
        self.reasons: dict[Node, str] = {}
        #: What a node must follow without reading it.
        self.after: dict[Node, list[Node]] = defaultdict(list)
        #: The queries of a shape that are answered from symbols, since the tensor may never exist.
        self.answered: set[Node] = set()
        #: The nodes that an ATen call or the caller needs as tensors.
        self.exposed: set[Node] = set()
        #: The nodes that read memory which the graph also writes.
        self.volatile: set[Node] = set()

        self._lowerer = lowerer
        devices = {x.device.type for node in graph.nodes for x in tensors_of(node)}
        self._device_type = "cuda" if "cuda" in devices else "cpu"
        for node in graph.nodes:
            self._classify(node)
        self._order_writes()
        self._find_exposed()

    def operands(self, node: Node) -> list[Node]:
        if node in self.answered:
            return []
        return self.reads.get(node, node.all_input_nodes)

    def _classify(self, node: Node) -> None:
        try:
            if node.target in _SHAPE_QUERIES and operand(node) in self.reads:
                self._answer(node)
            elif is_item(node) and operand(node) in self.reads:
                self.reads[node] = [operand(node)]
            elif node.op == "call_function" and not is_item(node) and tensors_of(node):
                self._try(node)
        except Unfusible as error:
            self.reasons[node] = str(error)
        if node not in self.reads:
            self.symbols.learn_from(node)

    def _answer(self, query: Node) -> None:
        if isinstance(traced(query), SYMBOLIC):
            self.after[query] += self.symbols.needed_for(traced(query).node.expr)
        self.answered.add(query)

    def _try(self, node: Node) -> None:
        op, device = op_of(node), tensors_of(node)[0].device
        if op is None:
            raise Unfusible("it is not an ATen op")
        if device.type != self._device_type:
            raise Unfusible(f"it runs on {device.type}, and the fusions on {self._device_type}")
        if is_update(node):
            self._check_update(node)
            op = aten.copy.default
        builder = Builder(device)

        def argument(x: Node) -> object:
            if isinstance(traced(x), torch.Tensor):
                return Input(builder, x, traced(x))
            if not isinstance(traced(x), SYMBOLIC | int | float):
                raise Unfusible("an argument is neither a tensor nor a number")
            return traced(x)

        args, kwargs = map_arg((node.args, node.kwargs), argument)  # type: ignore[arg-type]
        self._lowerer.lower(builder, op, args, kwargs, traced(node))
        if builder.op_count > MOST_OPS:
            raise Unfusible("it is too large")
        numbers = [x for x in builder.arguments if not isinstance(x, Node | Randomness)]
        self.after[node] += [source for x in numbers for source in self.symbols.needed_for(x)]
        self.reads[node] = [x for x in builder.arguments if isinstance(x, Node)]
        self.op_counts[node] = builder.op_count + 1

    def _check_update(self, node: Node) -> None:
        target = operand(node)
        if target.op != "placeholder":
            raise Unfusible("it writes to part of an input, in place")
        if any(user.op != "output" for user in node.users):
            raise Unfusible("it writes to a tensor that is read afterwards")
        if is_expanded(traced(target)) or overlaps_itself(traced(target)):
            raise Unfusible("it writes to a tensor that may overlap itself")

    def _order_writes(self) -> None:
        """Whatever touches a tensor that is written stays on its own side of the write."""
        bases: dict[Node, Node] = {}
        readers: dict[Node, list[Node]] = defaultdict(list)
        writers: dict[Node, Node] = {}
        for node in self.graph.nodes:
            written = list(written_by(node))
            aliases = is_view(node) or node.args[:1] == tuple(written[:1]) != ()
            bases[node] = bases[operand(node)] if aliases else node
            if node.op == "output" or (is_view(node) and node in self.reads):
                continue
            for base in dict.fromkeys(bases[x] for x in [*self.operands(node), *written]):
                readers[base].append(node)
                if base in writers:
                    # Within a fusion, every read sees the values from before its updates.
                    self._demote(writers[base], "it writes to a tensor that is read afterwards")
                    self.after[node].append(writers[base])
                    self.volatile.add(node)
            for base in dict.fromkeys(bases[x] for x in written):
                self.after[node] += readers[base][:-1]
                self.volatile.update(readers[base])
                writers[base] = node

    def _find_exposed(self) -> None:
        for node in reversed(self.graph.nodes):
            if node in self.reads and node in self.exposed and not is_update(node):
                if is_view(node) or is_item(node):
                    self.exposed.add(operand(node))
                elif not all(map(is_dense, tensors_of(node))):
                    self._demote(node, "its result has gaps, or overlaps itself")
            if node not in self.reads:
                self.exposed.update(self.operands(node))

    def _demote(self, node: Node, reason: str) -> None:
        if self.reads.pop(node, None) is not None:
            self.reasons[node] = reason
            for item in filter(is_item, node.users):
                del self.reads[item]
