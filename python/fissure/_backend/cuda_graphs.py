"""`mode="reduce-overhead"`: replaying compiled graphs through torch's CUDA graph trees."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._guards import TracingContext
from torch._inductor.cudagraph_trees import cudagraphify, get_manager
from torch._inductor.cudagraph_utils import get_placeholder_info
from torch.fx import GraphModule

from fissure._backend.capture_obstacles import obstacle_to_capture
from fissure._backend.compiled_fusion import Boxed
from fissure._backend.nodes import base_of, results_of, tensors_of, traced, written_by
from fissure._backend.report import GraphReport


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
        report.uncaptured = obstacle_to_capture(module)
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
