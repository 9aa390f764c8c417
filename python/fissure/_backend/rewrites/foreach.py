"""An optimizer's `_foreach` ops, as one op for each tensor, so that each parameter's are fused."""

from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from fissure._backend.builder import DTYPE_NAMES
from fissure._backend.nodes import aten, is_item, item_position, op_of, tensors_of, traced

_PREFIX = "_foreach_"
_RENAMED = {"maximum": "clamp_min", "minimum": "clamp_max", "norm": "linalg_vector_norm"}


def unroll_foreach(graph: Graph) -> None:
    for node in list(graph.nodes):
        op = op_of(node)
        if op is None or not op.__name__.startswith(_PREFIX) or op._schema.is_mutable:
            continue
        name = op.overloadpacket.__name__.removeprefix(_PREFIX)
        name = _RENAMED.get(name, name)
        takes_value = name in ("addcmul", "addcdiv")
        if (
            not hasattr(aten, name)
            or (takes_value and op._overloadname == "Tensor")  # Its numbers come in one tensor.
            or not all(map(is_item, node.users))
            or not all(x.dtype in DTYPE_NAMES for x in tensors_of(node))
        ):
            continue
        for item in list(node.users):
            args = [x[item_position(item)] if isinstance(x, list | tuple) else x for x in node.args]
            kwargs = dict(node.kwargs)
            if takes_value and len(args) > 3:
                kwargs["value"] = args.pop()
            if name == "linalg_vector_norm" and len(args) > 2:
                kwargs["dtype"] = args.pop()
            with graph.inserting_before(node):
                single = graph.call_function(_overload(name, args, kwargs), tuple(args), kwargs)
            single.meta = {**node.meta, **item.meta}
            item.replace_all_uses_with(single)
            graph.erase_node(item)
        graph.erase_node(node)


def _overload(name: str, args: Any, kwargs: Any) -> Any:
    def example(x: Node) -> Any:
        return traced(x)

    args, kwargs = map_arg((args, kwargs), example)
    overload = torch._C._jit_resolve_packet(f"aten::{name}", *args, **kwargs)
    return getattr(getattr(aten, name), overload)
