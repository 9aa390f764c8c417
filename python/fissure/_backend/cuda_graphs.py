"""`mode="reduce-overhead"`: replaying compiled graphs through torch's CUDA graph trees."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._functorch._aot_autograd.schemas import OutputType
from torch._guards import TracingContext
from torch._inductor.cudagraph_trees import cudagraphify, get_manager
from torch._inductor.cudagraph_utils import get_placeholder_info
from torch.fx import GraphModule

from fissure._backend.capture_obstacles import obstacle_to_capture
from fissure._backend.compiled_fusion import Boxed
from fissure._backend.nodes import base_of, is_random, results_of, tensors_of, traced, written_by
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


def _on_stream_of_capture(replay: Boxed, device: int) -> Boxed:
    """A capture zeroes the generator's offset on its stream, and the first replay does not wait.

    On another stream, that replay may therefore repeat the first draws after the seed was set.
    """

    def run(inputs: list[Any]) -> Any:
        manager = get_manager(device)
        assert manager is not None
        callers = torch.cuda.current_stream(device)
        manager.stream.wait_stream(callers)
        try:
            with torch.cuda.stream(manager.stream):
                return replay(inputs)
        finally:
            callers.wait_stream(manager.stream)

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
        placeholders = module.graph.find_nodes(op="placeholder")
        if is_backward:  # What was saved lies where the forward graph left it.
            static = [i for i, node in enumerate(placeholders) if "tangents" not in node.name]
            viewed = set()
        else:
            facts: Any = TracingContext.get().fw_metadata
            static = facts.static_input_indices
            viewed = {
                x.base_idx for x in facts.output_info if x.output_type is OutputType.alias_of_input
            }
        report.uncaptured = obstacle_to_capture(module, not viewed.issubset(static))
        if report.uncaptured:
            return self._announcing_backward(run) if is_backward else run

        written = {base_of(x) for node in module.graph.nodes for x in written_by(node)}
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
        replay = _for_each_shape(record, numbers)
        draws = any(map(is_random, module.graph.nodes))
        return _on_stream_of_capture(replay, self._device) if draws else replay

    def _announcing_backward(self, run: Boxed) -> Boxed:
        """The trees keep a forward graph's results until they learn that its backward has run."""
        device = self._device
        assert device is not None

        def announced(inputs: list[Any]) -> Any:
            if manager := get_manager(device, create_if_none_exists=False):
                manager.set_to_running_backward()
            return run(inputs)

        return announced
