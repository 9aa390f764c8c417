"""Equal ops on equal operands are computed once.

torch's pass knows only some of the random ops, so it would make two calls of `randn_like` one. It
also takes -0.0 for 0.0. Such nodes pass through it with an argument that no other node has.
"""

import math

from torch._functorch.compile_utils import fx_graph_cse
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from fissure._backend.nodes import is_random

_MARK = "fissure_position"


def _has_negative_zero(node: Node) -> bool:
    numbers = (x for x in tree_leaves((node.args, node.kwargs)) if isinstance(x, float))
    return any(x == 0 and math.copysign(1, x) < 0 for x in numbers)


def merge_common_subexpressions(module: GraphModule) -> None:
    for position, node in enumerate(module.graph.nodes):
        if node.op == "call_function" and (is_random(node) or _has_negative_zero(node)):
            node.update_kwarg(_MARK, position)
    module.graph = graph = fx_graph_cse(module.graph)
    for node in graph.nodes:
        if _MARK in node.kwargs:
            node.kwargs = {name: x for name, x in node.kwargs.items() if name != _MARK}
    module.recompile()
