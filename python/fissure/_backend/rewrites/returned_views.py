"""Results that share their memory with another result, or view an input as another dtype.

ATen's views remember their base, and require a gradient whenever it does. A view that the program
had detached would then require one too. Autograd links the others to their base by itself.

Under symbolic sizes, AOTAutograd remakes a view of an input from the base that it remembers, and
then forgets a change of dtype. It keeps the dtype of a view that has no base.
"""

from collections import Counter

import torch
from torch._subclasses import FakeTensorMode
from torch.fx import Graph, Node

from fissure._backend.nodes import aten, base_of, is_view, results_of, traced
from fissure._backend.rewrites.tracing import add_call


def _reinterprets_an_input(view: Node) -> bool:
    base = base_of(view)
    if base.op != "placeholder" or not isinstance(traced(view), torch.Tensor):
        return False
    dtypes = {traced(view).dtype, traced(base).dtype}
    return len(dtypes) > 1 and not any(dtype.is_complex for dtype in dtypes)


def detach_returned_views(
    forward: Graph, first_saved: int | None, fake_mode: FakeTensorMode
) -> None:
    """`first_saved` is None for inference, where no result requires a gradient."""
    results, trains = results_of(forward), first_saved is not None
    first_saved = first_saved if trains else len(results)
    returned = dict.fromkeys(x for x in results[:first_saved] if isinstance(x, Node))
    sharers = Counter(map(base_of, returned))
    output = forward.output_node()
    detached = {
        x: add_call(output, fake_mode, aten.detach.default, x)
        for x in returned
        if is_view(x) and ((trains and sharers[base_of(x)] > 1) or _reinterprets_an_input(x))
    }
    output.args = ((*(detached.get(x, x) for x in results[:first_saved]), *results[first_saved:]),)
