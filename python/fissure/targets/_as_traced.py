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

Symbols = dict[Any, int]


def _numbers(sizes: Sequence[Any]) -> list[int]:
    return [(size if isinstance(size, int) else size.node.hint) or 0 for size in sizes]


def _size(traced: Any, actual: int, symbols: Symbols) -> int:
    """The one that was traced, unless it depends on the data."""
    if isinstance(traced, int):
        return traced
    size = traced.node.expr.subs(symbols)
    return actual if size.free_symbols else int(size)


def _laid_out(actual: Any, traced: Any, symbols: Symbols) -> Any:
    if isinstance(actual, list | tuple) and isinstance(traced, list | tuple):
        return [_laid_out(x, y, symbols) for x, y in zip(actual, traced, strict=False)]
    if not isinstance(actual, torch.Tensor) or not isinstance(traced, torch.Tensor):
        return actual
    if not is_dense(traced):  # Such a result keeps the gaps and the offset of an operand.
        return actual
    shape = _numbers(traced.shape)
    if actual.dim() == traced.dim():  # A symbolic size may differ from its hint.
        pairs = zip(traced.shape, actual.shape, strict=True)
        shape = [_size(size, real, symbols) for size, real in pairs]
    order = axis_order(traced)
    laid_out = torch.empty_permuted(shape, order, dtype=actual.dtype, device=actual.device)
    return laid_out.copy_(actual.reshape(shape))


class _AsTraced(Interpreter):
    def __init__(self, module: GraphModule, inputs: Sequence[Any]) -> None:
        super().__init__(module)
        traced = (node.meta.get("val") for node in module.graph.find_nodes(op="placeholder"))
        pairs = zip(traced, inputs, strict=True)
        self._symbols = {x.node.expr: given for x, given in pairs if isinstance(x, torch.SymInt)}

    def run_node(self, node: Node) -> Any:
        result = super().run_node(node)
        op = node.target
        is_new = (
            isinstance(op, torch._ops.OpOverload) and not op.is_view and not op._schema.is_mutable
        )
        return _laid_out(result, node.meta.get("val"), self._symbols) if is_new else result


def _compile(module: GraphModule, _inputs: Sequence[Any]) -> Callable[..., Any]:
    def run(inputs: list[Any]) -> Any:
        return _AsTraced(module, inputs).boxed_run(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


backend = aot_autograd(
    fw_compiler=_compile,
    partition_fn=min_cut_rematerialization_partition,
    keep_inference_input_mutations=True,
)
