"""`mode="reduce-overhead"`: replaying compiled graphs through torch's CUDA graph trees."""

import functools
import re
from collections.abc import Callable
from typing import Any

import torch
from torch._guards import TracingContext
from torch._inductor.cudagraph_trees import cudagraphify, get_manager
from torch._inductor.cudagraph_utils import get_placeholder_info
from torch._inductor.utils import get_first_incompatible_cudagraph_node
from torch.fx import GraphModule, Node

from fissure._backend.compiled_fusion import Boxed
from fissure._backend.layouts import overlaps_itself
from fissure._backend.nodes import (
    base_of,
    name_of,
    operand,
    reads_storage,
    results_of,
    tensors_of,
    traced,
    written_by,
)
from fissure._backend.report import GraphReport

#: ATen ops that may wait for the GPU, which torch does not list as such. The factorizations read a
#: status or run partly on the host, and the others read a bound, a count or a length.
_WAITING_OPS = re.compile(
    r"""aten\.(
      _?linalg_(?!vector_norm|_powsum|cross).* | _?cholesky.* | geqrf | ormqr | triangular_solve
    | histc | isin | mode | nanmedian | normal | segment_reduce | _segment_reduce_backward
    | _ctc_loss.* | _cudnn_ctc_loss | _embedding_bag.*_backward | embedding_renorm_?
    )""",
    re.VERBOSE,
)


def _obstacle_in(node: Node) -> str | None:
    if _WAITING_OPS.fullmatch(name_of(node)):
        return "waits for the GPU"
    if isinstance(node.target, torch._ops.HigherOrderOperator) and any(
        x.op == "get_attr" and traced(x) is None for x in node.all_input_nodes
    ):
        return "runs graphs of its own"
    # A CUDA graph reads a copy of each input, which has nothing else of its storage.
    if reads_storage(node) and base_of(operand(node)).op == "placeholder":
        return "reads the storage of an input"
    return None


def _obstacle(module: GraphModule) -> str | None:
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


def _for_each_shape(record: Callable[[list[Any]], tuple[Boxed, Any]], numbers: list[int]) -> Boxed:
    """The inputs at `numbers` fix every size and stride that may vary.

    torch's `cudagraphify_impl` does the same, but it copies misaligned inputs for Triton's sake,
    and so loses a write to one.
    """
    replays: dict[tuple[int, ...], Boxed] = {}

    def run(inputs: list[Any]) -> Any:
        key = tuple(inputs[i] for i in numbers)
        if replay := replays.get(key):
            return replay(inputs)
        replays[key], results = record(inputs)
        return results

    return run


class CudaGraphs:
    """For the graphs of one frame. A backward graph is captured only if its forward graph is."""

    def __init__(self) -> None:
        self._device: int | None = None

    def capture(self, run: Boxed, module: GraphModule, report: GraphReport) -> Boxed:
        is_backward = report.kind == "backward"
        if is_backward and self._device is None:
            report.uncaptured = "the forward graph has none"
            return run
        report.uncaptured = _obstacle(module)
        if report.uncaptured:
            return self._announcing_backward(run) if is_backward else run

        placeholders = module.graph.find_nodes(op="placeholder")
        written = {base_of(x) for node in module.graph.nodes for x in written_by(node)}
        if is_backward:  # What was saved lies where the forward graph left it.
            static = [i for i, node in enumerate(placeholders) if "tangents" not in node.name]
        else:
            static = TracingContext.get().fw_metadata.static_input_indices  # type: ignore[union-attr]
        self._device = next(x.device.index for n in module.graph.nodes for x in tensors_of(n))
        record = functools.partial(
            cudagraphify,
            run,
            static_input_idxs=[i for i in static if tensors_of(placeholders[i])],
            device_index=self._device,
            is_backward=is_backward,
            is_inference=report.kind == "inference",
            stack_traces=[getattr(x, "stack_trace", None) for x in results_of(module.graph)],
            placeholders=tuple(get_placeholder_info(module.graph)),
            mutated_input_idxs=tuple(i for i, node in enumerate(placeholders) if node in written),
        )
        numbers = [
            i for i, node in enumerate(placeholders) if isinstance(traced(node), torch.SymInt)
        ]
        return _for_each_shape(record, numbers)

    def _announcing_backward(self, run: Boxed) -> Boxed:
        """The trees keep a forward graph's results until they learn that its backward has run."""
        device = self._device
        assert device is not None

        def announced(inputs: list[Any]) -> Any:
            if manager := get_manager(device, create_if_none_exists=False):
                manager.set_to_running_backward()
            return run(inputs)

        return announced
