"""Results that the elimination of common subexpressions has made one tensor.

PyTorch's pass keeps two equal outputs apart, but it merges two equal calls with several results,
such as those behind `svdvals(x), svdvals(x)`. Only the two reads of the result then remain.
"""

from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.fx import Graph, Node

from fissure._backend.nodes import aten, is_item, is_view, operand, traced
from fissure._backend.rewrites.tracing import add_call


def separate_twins(graph: Graph, fake_mode: FakeTensorMode) -> None:
    firsts: dict[Any, Node] = {}
    for node in list(graph.nodes):
        if not is_item(node) or is_view(operand(node)):
            continue
        first = firsts.setdefault(node.args, node)
        if first is not node and isinstance(traced(node), torch.Tensor):
            node.replace_all_uses_with(add_call(node, fake_mode, aten.clone.default, first))
