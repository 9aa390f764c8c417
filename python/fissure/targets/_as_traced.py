"""A back end of torch.compile that compiles nothing: it runs the graph that a back end is given.

Unlike `aot_eager`, it lays each result out as PyTorch has traced it, which is all that a compiler
can know of eager's strides. So what fails here is PyTorch's.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Interpreter, Node


def _laid_out(actual: Any, traced: Any) -> Any:
    if isinstance(actual, list | tuple) and isinstance(traced, list | tuple):
        return [*map(_laid_out, actual, traced)]
    if not isinstance(actual, torch.Tensor) or not isinstance(traced, torch.Tensor):
        return actual
    strides = [(s if isinstance(s, int) else s.node.hint) or 0 for s in traced.stride()]
    order = sorted(range(traced.dim()), key=lambda axis: -strides[axis])
    if actual.dim() != traced.dim() or actual.permute(order).is_contiguous():
        return actual
    return torch.empty_permuted(
        actual.shape, order, dtype=actual.dtype, device=actual.device
    ).copy_(actual)


class _AsTraced(Interpreter):
    def run_node(self, node: Node) -> Any:
        result = super().run_node(node)
        op = node.target
        is_new = (
            isinstance(op, torch._ops.OpOverload) and not op.is_view and not op._schema.is_mutable
        )
        return _laid_out(result, node.meta.get("val")) if is_new else result


def _compile(module: GraphModule, _inputs: Sequence[Any]) -> Callable[..., Any]:
    def run(inputs: list[Any]) -> Any:
        return _AsTraced(module).boxed_run(inputs)  # type: ignore[no-untyped-call]

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


backend = aot_autograd(
    fw_compiler=_compile,
    partition_fn=min_cut_rematerialization_partition,
    keep_inference_input_mutations=True,
)
