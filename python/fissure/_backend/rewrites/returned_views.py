"""Results of the forward pass that share their memory with another of its results.

ATen's views remember their base, and require a gradient whenever it does. A view that the program
had detached would then require one too. Autograd links the others to their base by itself.
"""

from collections import Counter

from torch._subclasses import FakeTensorMode
from torch.fx import Graph, Node

from fissure._backend.nodes import aten, base_of, is_view, results_of
from fissure._backend.rewrites.tracing import add_call


def detach_returned_views(forward: Graph, first_saved: int, fake_mode: FakeTensorMode) -> None:
    results = results_of(forward)
    returned = dict.fromkeys(x for x in results[:first_saved] if isinstance(x, Node))
    sharers = Counter(map(base_of, returned))
    output = forward.output_node()
    detached = {
        x: add_call(output, fake_mode, aten.detach.default, x)
        for x in returned
        if is_view(x) and sharers[base_of(x)] > 1
    }
    output.args = ((*(detached.get(x, x) for x in results[:first_saved]), *results[first_saved:]),)
