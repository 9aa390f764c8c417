"""Inputs that the forward pass both updates and saves for the backward pass.

The partitioner may choose to recompute a value from such an input. The backward pass would then
read the new elements where it means the old ones, and give a wrong gradient.
"""

from torch._subclasses import FakeTensorMode
from torch.fx import Graph, Node

from fissure._backend.nodes import aten, base_of, results_of, written_by
from fissure._backend.rewrites.tracing import add_call


def save_old_values(forward: Graph, first_saved: int, fake_mode: FakeTensorMode) -> None:
    writes = {base_of(x): node for node in reversed(forward.nodes) for x in written_by(node)}
    writes = {x: node for x, node in writes.items() if x.op == "placeholder"}
    results = results_of(forward)
    for position, saved in enumerate(results[first_saved:], first_saved):
        if isinstance(saved, Node) and (write := writes.get(base_of(saved))):
            results[position] = add_call(write, fake_mode, aten.clone.default, saved)
    forward.output_node().args = (tuple(results),)
