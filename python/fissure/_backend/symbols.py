"""Where the symbolic sizes of a graph can be read when it runs."""

from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node, Proxy
from torch.fx.proxy import GraphAppendingTracer
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from fissure._backend.builder import Unfusible
from fissure._backend.nodes import traced

SYMBOLIC = torch.SymInt | torch.SymFloat | torch.SymBool


class Symbols:
    def __init__(self) -> None:
        # The first node that has each expression: as its value, or as the size of an axis.
        self._sources: dict[sympy.Basic, tuple[Node, int | None]] = {}
        self._chosen: dict[sympy.Basic, list[sympy.Basic]] = {}

    def learn_from(self, node: Node) -> None:
        """`node` must be one whose value exists outside the fusions."""
        value = traced(node)
        if isinstance(value, SYMBOLIC):
            self._sources.setdefault(value.node.expr, (node, None))
        elif isinstance(value, torch.Tensor) and not value.is_nested:
            for axis, size in enumerate(value.shape):
                if isinstance(size, torch.SymInt):
                    self._sources.setdefault(size.node.expr, (node, axis))

    def needed_for(self, expr: sympy.Basic) -> list[Node]:
        return [self._sources[part][0] for part in self._parts(expr)]

    def hint(self, expr: sympy.Basic) -> Any:
        """Its value in the call that was traced, or None if it depends on data."""
        known = {}
        for part in self._parts(expr):
            source, axis = self._sources[part]
            number = traced(source) if axis is None else traced(source).shape[axis]
            if number.node.hint is None:
                return None
            known[part] = number.node.hint
        return known[expr] if expr in known else sympy_interp(PythonReferenceAnalysis, known, expr)

    def emit(self, expr: sympy.Basic, graph: Graph, emitted: Callable[[Node], Node]) -> Any:
        """Computes `expr` in another graph, whose nodes `emitted` finds."""
        tracer = GraphAppendingTracer(graph)
        known = {}
        for part in self._parts(expr):
            source, axis = self._sources[part]
            node = emitted(source)
            if axis is not None:
                with graph.inserting_after(node):  # So as not to keep the tensor alive.
                    node = graph.call_method("size", (node, axis))
            known[part] = Proxy(node, tracer)
        value = known[expr] if expr in known else sympy_interp(PythonReferenceAnalysis, known, expr)
        return value.node if isinstance(value, Proxy) else value

    def _parts(self, expr: sympy.Basic) -> list[sympy.Basic]:
        """What it is computed from. Its first use settles that, so no later node counts."""
        if expr not in self._chosen:
            # Torch can't turn a choice between two sizes back into a graph.
            if expr.free_symbols <= self._sources.keys() and not expr.has(sympy.Piecewise):
                self._chosen[expr] = sorted(expr.free_symbols, key=str)
            elif expr in self._sources:
                self._chosen[expr] = [expr]
            else:
                raise Unfusible(f"no value of the graph gives {expr}")
        return self._chosen[expr]
