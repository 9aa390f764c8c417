"""What an FX node of an ATen graph says about itself."""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_aggregate

aten = torch.ops.aten

# Their schemas hide from autograd that they alias.
_UNSAFE_VIEWS = {
    aten._unsafe_view.default,
    aten.unsafe_split.Tensor,
    aten.unsafe_split_with_sizes.default,
}


def traced(node: Node) -> Any:
    """Its value while torch traced it: a fake tensor, a symbolic number, or a sequence of them."""
    return node.meta.get("val")


def tensors_of(node: Node) -> list[torch.Tensor]:
    values: list[Any] = []
    map_aggregate(traced(node), values.append)
    return [x for x in values if isinstance(x, torch.Tensor)]


def operand(node: Node) -> Node:
    first = node.args[0]
    assert isinstance(first, Node)
    return first


def op_of(node: Node) -> Any:
    """None unless the node calls an operator of torch's dispatcher."""
    return node.target if isinstance(node.target, torch._ops.OpOverload) else None


def is_random(node: Node) -> bool:
    op = op_of(node)
    return op is not None and torch.Tag.nondeterministic_seeded in op.tags


def is_item(node: Node) -> bool:
    """Whether it picks one of several results."""
    return node.target is operator.getitem


def item_position(node: Node) -> int:
    position = node.args[1]
    assert isinstance(position, int)
    return position


def results_of(graph: Graph) -> list[Any]:
    """Nodes, and None or a number where a result is a constant."""
    results: Any = graph.output_node().args[0]
    return list(results)


def is_view(node: Node) -> bool:
    if is_item(node):
        return is_view(operand(node))
    op = op_of(node)
    # The backward pass of a product takes the conjugate of a Python number, too.
    return op is not None and (op.is_view or op in _UNSAFE_VIEWS) and isinstance(node.args[0], Node)


def base_of(node: Node) -> Node:
    while is_view(node):
        node = operand(node)
    return node


def reads_storage(node: Node) -> bool:
    """Whether it addresses its operand's storage by strides of its own."""
    return op_of(node) is not None and "as_strided" in name_of(node)


def written_by(node: Node) -> Iterator[Node]:
    op = op_of(node)
    if op is None:
        return
    if not op._schema.returns:  # It is called for an effect, which its schema may not describe.
        yield from (x for x in node.all_input_nodes if tensors_of(x))
        return
    for position, parameter in enumerate(op._schema.arguments):
        if parameter.alias_info is not None and parameter.alias_info.is_write:
            given = node.args[position : position + 1] or [node.kwargs.get(parameter.name)]
            found: list[Any] = []
            map_aggregate(list(given), found.append)
            yield from (x for x in found if isinstance(x, Node))


def name_of(node: Node) -> str:
    op = op_of(node)
    return str(op.overloadpacket) if op else getattr(node.target, "__name__", str(node.target))
