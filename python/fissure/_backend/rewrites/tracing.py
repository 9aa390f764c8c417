"""Adding a node to a graph that has already been traced."""

from typing import Any

from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses import FakeTensorMode
from torch.fx import Node
from torch.fx.node import map_arg

from fissure._backend.nodes import traced


def add_call(origin: Node, fake_mode: FakeTensorMode, op: Any, *args: Any, **kwargs: Any) -> Node:
    """Just before `origin`, whose source line and tags for the partitioner it takes."""
    with origin.graph.inserting_before(origin):
        node = origin.graph.call_function(op, args, kwargs)
    with fake_mode, enable_python_dispatcher():
        value = op(*map_arg(args, traced), **map_arg(kwargs, traced))
    node.meta = {**origin.meta, "val": value}
    node.meta.pop("tensor_meta", None)
    return node
