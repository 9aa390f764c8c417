"""The Python function that runs a graph: its fusions, and the ATen calls between them."""

import itertools
import operator
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, GraphModule, Node

from fissure import _C
from fissure._backend.analysis import Analysis, is_update
from fissure._backend.builder import Randomness
from fissure._backend.cases import describe, make_case
from fissure._backend.compiled_fusion import Boxed, CompiledFusion
from fissure._backend.layouts import axis_order, is_dense
from fissure._backend.lowering import Lowerer
from fissure._backend.nodes import (
    aten,
    base_of,
    is_item,
    is_view,
    name_of,
    op_of,
    operand,
    reads_storage,
    results_of,
    tensors_of,
    traced,
    written_by,
)
from fissure._backend.regions import Region, find_regions
from fissure._backend.report import FusionReport, GraphReport, UnfusedOp, summary
from fissure._backend.symbols import SYMBOLIC
from fissure._backend.translate import translate

# The commonest calls, in spellings that take a third of the time that `torch.ops` does. A `view`
# would fail where an ATen kernel chose other strides than it was traced with.
_METHODS: dict[object, str] = {
    aten.view.default: "reshape",
    aten._unsafe_view.default: "reshape",
    aten.permute.default: "permute",
    aten.t.default: "t",
    aten.unsqueeze.default: "unsqueeze",
    aten.expand.default: "expand",
    aten.mm.default: "mm",
    aten.bmm.default: "bmm",
    aten.addmm.default: "addmm",
}


class CompiledGraph(NamedTuple):
    run: Boxed
    fusions: list[CompiledFusion]


def generate(
    module: GraphModule, lowerer: Lowerer, options: _C.Options, report: GraphReport
) -> CompiledGraph:
    return _Generator(module, lowerer, options, report).generate()


def _draw_seed(device: torch.device) -> torch.Tensor:
    """By a kernel, so that it follows `manual_seed` and is new in each replay of a CUDA graph."""
    return torch.randint(2**63 - 1, (), device=device)


def _laid_out(x: torch.Tensor, order: list[int]) -> torch.Tensor:
    if x.permute(order).is_contiguous():
        return x
    return torch.empty_permuted(x.shape, order, dtype=x.dtype, device=x.device).copy_(x)


def _with_visible_strides(graph: Graph) -> set[Node]:
    """The tensors whose strides the caller sees, or that an op counts on."""
    strided = [operand(x) for x in graph.nodes if reads_storage(x)]
    return {base_of(x) for x in [*results_of(graph), *strided] if isinstance(x, Node)}


def _is_new_tensor(node: Node) -> bool:
    call = operand(node) if is_item(node) else node
    if op_of(call) is None or is_view(call) or any(written_by(call)):
        return False
    return isinstance(traced(node), torch.Tensor) and traced(node).layout == torch.strided


class _Generator:
    def __init__(
        self, module: GraphModule, lowerer: Lowerer, options: _C.Options, report: GraphReport
    ) -> None:
        self.module = module
        self.lowerer = lowerer
        self.options = options
        self.report = report
        self.analysis = Analysis(module.graph, lowerer)
        self.with_visible_strides = _with_visible_strides(module.graph)
        self.graph = Graph()
        self.emitted: dict[Node, Any] = {}
        self.fusions: list[CompiledFusion] = []
        self.numbers: dict[tuple[str, torch.device], int] = {}
        self.seeds: dict[torch.device, Node] = {}
        self.example_seed = torch.empty((), dtype=torch.int64, device="meta")
        self.offsets = itertools.count()

    def generate(self) -> CompiledGraph:
        source, graph = self.module.graph, self.graph
        inputs = graph.placeholder("inputs")
        for position, node in enumerate(source.find_nodes(op="placeholder")):
            self.emitted[node] = self._item(inputs, position, node)
        graph.call_method("clear", (inputs,))
        for step in find_regions(self.analysis):
            if isinstance(step, Region):
                self._emit_region(step)
            else:
                self._emit_call(step)
        graph.output(list(torch.fx.map_arg(results_of(source), self._value)))

        attributes: dict[str, Any] = {f"fusion_{n}": x for n, x in enumerate(self.fusions)}
        for node in source.find_nodes(op="get_attr"):
            attributes[node.target] = operator.attrgetter(node.target)(self.module)
        generated = GraphModule(attributes, graph)
        self.report.code = generated.code.strip()
        return CompiledGraph(generated.forward, self.fusions)

    def _item(self, sequence: Node, position: int, like: Node) -> Node:
        return self.graph.create_node(
            "call_function", operator.getitem, (sequence, position), name=like.name
        )

    def _value(self, node: Node) -> Any:
        """Views and constants are emitted when something outside the fusions first needs them."""
        chain = [node]
        while chain[-1] not in self.emitted and is_view(chain[-1]):
            chain.append(operand(chain[-1]))
        for link in reversed(chain):
            if link not in self.emitted:
                self._copy(link)
        return self.emitted[node]

    def _copy(self, node: Node) -> None:
        if is_item(node) and traced(node) is None and node in self.analysis.reads:
            self.emitted[node] = None  # A gradient that was not asked for.
            return
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), self._value)
        kind, target = node.op, node.target
        if target in _METHODS:
            kind, target = "call_method", _METHODS[target]
        result = self.graph.create_node(kind, target, args, kwargs, name=node.name)
        # An ATen kernel may choose other strides than it was traced with, as cuFFT's do, and the
        # trace has dropped each `contiguous()` that seemed needless.
        may_differ = node.target not in _METHODS and _is_new_tensor(node)
        if may_differ and node in self.with_visible_strides and is_dense(traced(node)):
            result = self.graph.call_function(_laid_out, (result, axis_order(traced(node))))
        self.emitted[node] = result

    def _number(self, expr: Any) -> Any:
        return self.analysis.symbols.emit(expr, self.graph, self._value)

    def _emit_call(self, node: Node) -> None:
        if node in self.analysis.answered:
            size = traced(node)
            self.emitted[node] = (
                self._number(size.node.expr) if isinstance(size, SYMBOLIC) else size
            )
            return
        self._copy(node)
        if node in self.analysis.reasons and tensors_of(node) and not is_view(node):
            self.report.unfused.append(UnfusedOp(name_of(node), self.analysis.reasons[node]))

    def _example(self, source: Any) -> Any:
        """Of a fusion's argument, to plan with."""
        if source is Randomness.SEED:
            return self.example_seed
        if source is Randomness.OFFSET:
            return 0
        return traced(source) if isinstance(source, Node) else self.analysis.symbols.hint(source)

    def _argument(self, source: Any, device: torch.device) -> Any:
        if source is Randomness.SEED:
            if device not in self.seeds:
                self.seeds[device] = self.graph.call_function(_draw_seed, (device,))
            return self.seeds[device]
        if source is Randomness.OFFSET:
            return next(self.offsets)
        return self._value(source) if isinstance(source, Node) else self._number(source)

    def _emit_region(self, region: Region) -> None:
        translation = translate(region, self.lowerer)
        sources = translation.arguments
        call = describe([self._example(x) for x in sources])
        case = make_case("", translation.fusion, self.options, call)

        number = self.numbers.setdefault((str(case), region.device), len(self.fusions))
        if number == len(self.fusions):
            ops = [
                name_of(node) for node in region.nodes if not is_view(node) and not is_item(node)
            ]
            name = f"fusion {number} of the {self.report.kind} graph ({summary(ops)})"
            self.fusions.append(
                CompiledFusion(name, translation, self.options, region.device, call)
            )
            self.report.fusions.append(FusionReport(ops, case))
        self.report.fusions[number].calls += 1

        arguments = [self._argument(x, region.device) for x in sources]
        results = self.graph.create_node("call_module", f"fusion_{number}", (arguments,))
        for position, node in enumerate(region.outputs):
            self.emitted[node] = self._item(results, position, node)
        for node in filter(is_update, region.nodes):
            self.emitted[node] = self._value(operand(node))
