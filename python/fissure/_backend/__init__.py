"""`torch.compile(model, backend="fissure")`.

AOTAutograd makes functional ATen graphs, and `entry.py` takes each through these modules:

    rewrites/   graph to graph: `_foreach` ops are unrolled, and odd matmuls are padded
    analysis    which nodes have a lowering, and why the others have none
    regions     which of them run together, between which ATen calls
    translate   a region as a fusion, by the rules in lowering/
    codegen     the Python function that calls the fusions and the rest
"""

from fissure._backend.entry import backend

__all__ = ["backend"]
