"""Why a graph can't be captured in a CUDA graph."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._inductor.utils import get_first_incompatible_cudagraph_node
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from fissure._backend.layouts import overlaps_itself
from fissure._backend.nodes import (
    aten,
    base_of,
    name_of,
    op_of,
    operand,
    reads_storage,
    tensors_of,
    traced,
)

#: ATen ops that may wait for the GPU, though no tag says so. The factorizations read a status or
#: run partly on the host, and the others read a bound, a count, a length or a value from a tensor.
#: benchmarks/capture.py tries torch's ops on a GPU, and prints those that are missing here.
_UNTAGGED_WAITS = re.compile(
    r"""aten\.(
      (
        _?linalg_(?!vector_norm|_powsum|cross).* | _?cholesky.* | geqrf | ormqr | triangular_solve
      | histc | isin | mode | nanmedian | normal | segment_reduce | _segment_reduce_backward
      | _ctc_loss.* | _cudnn_ctc_loss | _embedding_bag.*_backward | embedding_renorm_?
      | _chunk_cat | _unique | masked_scatter_backward
      )\.\w+
    | (index_fill_? | masked_fill_? | linspace | logspace)\.\w*Tensor\w*
    )""",
    re.VERBOSE,
)


def waits_for_gpu(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    if op is aten.index.Tensor:
        return any(x is not None and x.dtype in {torch.bool, torch.uint8} for x in args[1])
    if op is aten.repeat_interleave.Tensor:
        return kwargs.get("output_size") is None
    # These wait even where the traced program has fixed the size or the value that they read.
    if {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & set(op.tags):
        return True
    return _UNTAGGED_WAITS.fullmatch(str(op)) is not None


def _obstacle_in(node: Node) -> str | None:
    if (op := op_of(node)) and waits_for_gpu(op, *map_arg((node.args, node.kwargs), traced)):
        return "waits for the GPU"
    if isinstance(node.target, torch._ops.HigherOrderOperator) and any(
        x.op == "get_attr" and traced(x) is None for x in node.all_input_nodes
    ):
        return "runs graphs of its own"
    # A CUDA graph reads a copy of each input, which has nothing else of its storage.
    if reads_storage(node) and base_of(operand(node)).op == "placeholder":
        return "reads the storage of an input"
    return None


def obstacle_to_capture(module: GraphModule, views_a_copy: bool) -> str | None:
    """`views_a_copy` says whether the program returns a view of an input that is not static."""
    if views_a_copy:  # AOTAutograd would take the view's offset from that of the copy.
        return "a result is a view of an input"
    ends = [*module.graph.find_nodes(op="placeholder"), *module.graph.output_node().all_input_nodes]
    if any(x.is_conj() or x.is_neg() for node in ends for x in tensors_of(node)):
        return "an input or a result is a conjugate view"  # The trees drop the bit that says so.
    if node := get_first_incompatible_cudagraph_node(module):
        return f"{name_of(node)} can't be captured"
    for node in module.graph.nodes:
        if reason := _obstacle_in(node):
            return f"{name_of(node)} {reason}"
    devices = {x.device for node in module.graph.nodes for x in tensors_of(node)}
    if any(device.type != "cuda" for device in devices) or len(devices) != 1:
        return "not all of its tensors are on one GPU"
    for node in module.graph.find_nodes(op="placeholder"):
        if isinstance(traced(node), torch.SymFloat | torch.SymBool):
            return "an input is a number that may change"
        if any(map(overlaps_itself, tensors_of(node))):
            return "an input overlaps itself"
    return None
