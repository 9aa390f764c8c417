"""A back end of torch.compile that compiles nothing: it runs the graph that a back end is given.

Unlike `aot_eager`, it gives each result new memory with the sizes and strides that PyTorch has
traced, which are all that a compiler can know of eager's. So what fails here is PyTorch's.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Interpreter, Node

from fissure._backend.layouts import axis_order, is_dense


def _numbers(sizes: Sequence[Any]) -> list[int]:
    return [(size if isinstance(size, int) else size.node.hint) or 0 for size in sizes]


def _laid_out(actual: Any, traced: Any) -> Any:
    if isinstance(actual, list | tuple) and isinstance(traced, list | tuple):
        return [*map(_laid_out, actual, traced)]
    if not isinstance(actual, torch.Tensor) or not isinstance(traced, torch.Tensor):
        return actual
    if not is_dense(traced):  # Such a result keeps the gaps and the offset of an operand.
        return actual
    shape = _numbers(traced.shape)
    if actual.dim() == traced.dim():  # A symbolic size may differ from its hint.
        pairs = zip(traced.shape, actual.shape, strict=True)
        shape = [size if isinstance(size, int) else real for size, real in pairs]
    order = axis_order(traced)
    laid_out = torch.empty_permuted(shape, order, dtype=actual.dtype, device=actual.device)
    return laid_out.copy_(actual.reshape(shape))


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
        return _AsTraced(module).boxed_run(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


backend = aot_autograd(
    fw_compiler=_compile,
    partition_fn=min_cut_rematerialization_partition,
    keep_inference_input_mutations=True,
)
