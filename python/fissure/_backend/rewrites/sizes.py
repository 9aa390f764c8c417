"""Arithmetic on sizes that PyTorch has traced in a form that FX can't run."""

import operator

from torch.fx import Graph


def pair_up_sizes(graph: Graph) -> None:
    """A stride of inputs that share a storage may be one `mul` of three sizes or more.

    FX would print only the first two.
    """
    for target in (operator.add, operator.mul):
        for node in graph.find_nodes(op="call_function", target=target):
            while len(node.args) > 2:
                pair, rest = node.args[:2], node.args[2:]
                with graph.inserting_before(node):
                    partial = graph.call_function(target, pair)
                partial.meta["val"] = target(*(getattr(x, "meta", {"val": x})["val"] for x in pair))
                node.args = (partial, *rest)
