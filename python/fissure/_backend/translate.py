"""A region as a fusion."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from fissure import _C
from fissure._backend.analysis import is_update
from fissure._backend.builder import Builder, Input
from fissure._backend.layouts import axis_order
from fissure._backend.lowering import Lowerer
from fissure._backend.nodes import aten, is_item, item_position, op_of, operand, traced
from fissure._backend.regions import Region


@dataclass
class Translation:
    fusion: _C.Fusion
    #: For each input of the fusion: the node of a tensor, a number's expression, or Randomness.
    arguments: list[Any]
    has_device_input: bool
    has_lookups: bool


def translate(region: Region, lowerer: Lowerer) -> Translation:
    """The fusion's outputs are the region's, and lie in memory as eager's would."""
    builder = Builder(region.device)
    values: dict[Node, Any] = {}

    def value_of(node: Node) -> Any:
        if node not in values:
            meta = traced(node)
            values[node] = Input(builder, node, meta) if isinstance(meta, torch.Tensor) else meta
        return values[node]

    for node in region.nodes:
        if is_item(node):
            values[node] = values[operand(node)][item_position(node)]
            continue
        op = aten.copy.default if is_update(node) else op_of(node)
        args, kwargs = map_arg((node.args, node.kwargs), value_of)
        values[node] = lowerer.lower(builder, op, args, kwargs, traced(node))
        if is_update(node):
            builder.fusion.update(
                value_of(operand(node)).id, builder.add("copy", [values[node]]).id
            )

    # A copy costs nothing, and keeps equal results apart, and apart from the inputs.
    outputs = [
        (builder.add("copy", [values[node]]).id, axis_order(traced(node)))
        for node in region.outputs
    ]
    return Translation(
        builder.finish(outputs), builder.arguments, bool(builder.device_inputs), builder.has_lookups
    )
