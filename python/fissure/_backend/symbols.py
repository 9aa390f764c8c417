"""Where the symbolic sizes of a graph can be read when it runs."""

import math
from collections.abc import Callable
from typing import Any, cast

import sympy
import torch
from torch.fx import Graph, Node
from torch.utils._sympy.printers import PythonPrinter

from fissure._backend.builder import Unfusible
from fissure._backend.nodes import traced

SYMBOLIC = torch.SymInt | torch.SymFloat | torch.SymBool


def _function(expr: sympy.Basic, parts: list[sympy.Basic]) -> Callable[..., Any]:
    if parts == [expr]:
        return lambda value: value
    scope: dict[str, Any] = {"math": math, "torch": torch, "__name__": __name__}
    exec(f"def number({', '.join(map(str, parts))}): return {PythonPrinter().doprint(expr)}", scope)
    return cast(Callable[..., Any], scope["number"])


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
        hints = []
        for part in self._parts(expr):
            source, axis = self._sources[part]
            hints.append((traced(source) if axis is None else traced(source).shape[axis]).node.hint)
        return None if None in hints else _function(expr, self._parts(expr))(*hints)

    def emit(self, expr: sympy.Basic, graph: Graph, emitted: Callable[[Node], Node]) -> Node:
        """Computes `expr` in another graph, whose nodes `emitted` finds."""
        values = []
        for part in self._parts(expr):
            source, axis = self._sources[part]
            values.append(emitted(source))
            if axis is not None:
                with graph.inserting_after(values[-1]):  # So as not to keep the tensor alive.
                    values[-1] = graph.call_method("size", (values[-1], axis))
        if self._parts(expr) == [expr]:
            return values[0]
        return graph.call_function(_function(expr, self._parts(expr)), tuple(values))

    def _parts(self, expr: sympy.Basic) -> list[sympy.Basic]:
        """What it is computed from. Its first use settles that, so no later node counts."""
        if expr not in self._chosen:
            if expr.free_symbols <= self._sources.keys():
                self._chosen[expr] = sorted(expr.free_symbols, key=str)
            elif expr in self._sources:
                self._chosen[expr] = [expr]
            else:
                raise Unfusible(f"no value of the graph gives {expr}")
        return self._chosen[expr]
