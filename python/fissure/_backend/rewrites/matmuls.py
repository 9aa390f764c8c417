"""Padding matrices whose rows don't start on a 16-byte boundary.

cuBLAS has its fast half-precision kernels only for aligned rows, and takes about three times as
long without them. A vocabulary of 50,257 words is such a size. The zeros are written by the fusion
that computes the operand, and the result is read through a slice.
"""

from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.fx import Graph, Node

from fissure._backend.layouts import axis_order, estimates
from fissure._backend.nodes import aten, operand, traced
from fissure._backend.rewrites.tracing import add_call

_ALIGNMENT = 8
# Whole cache lines, for a size so large that the padding is at most 3% of it.
_WIDE_ALIGNMENT, _WIDE = 64, 2048
# Multiplications for each element moved. With fewer, the copies would cost more than they save.
_LEAST_INTENSITY = 64


def pad_matmuls(graph: Graph, fake_mode: FakeTensorMode) -> None:
    padder = _Padder(graph, fake_mode)
    for node in list(graph.nodes):
        if node.target in (aten.mm.default, aten.addmm.default):
            padder.pad_matmul(node)
    padder.share_with_sums()


def _shortfall(size: int | torch.SymInt) -> int:
    if not isinstance(size, int) or size % _ALIGNMENT == 0:
        return 0
    return -size % (_WIDE_ALIGNMENT if size >= _WIDE else _ALIGNMENT)


def _is_transpose(node: Node) -> bool:
    return node.target is aten.t.default or (
        node.target is aten.permute.default and node.args[1] == [1, 0]
    )


class _Padder:
    def __init__(self, graph: Graph, fake_mode: FakeTensorMode) -> None:
        self.graph = graph
        self.fake_mode = fake_mode
        # A weight serves both passes, and a gradient two matmuls.
        self.padded: dict[tuple[Node, tuple[int, ...]], Node] = {}

    def pad_matmul(self, node: Node) -> None:
        operands: list[Any] = list(node.args)
        *bias, a, b = operands
        sizes = [*traced(a).shape, traced(b).shape[1]]
        m, k, n = estimates(sizes)
        if traced(node).dtype not in (torch.float16, torch.bfloat16):
            return
        if m * k * n <= _LEAST_INTENSITY * (m * k + k * n + m * n):
            return
        # Only a size that is the length of some matrix's rows in memory matters.
        inner = {axis_order(traced(a))[1], axis_order(traced(b))[1] + 1, 2}
        more_m, more_k, more_n = (_shortfall(x) * (i in inner) for i, x in enumerate(sizes))
        if not (more_m or more_k or more_n):
            return

        operands = [self._pad(a, (more_m, more_k), node), self._pad(b, (more_k, more_n), node)]
        for x in bias:
            stretches = [size == 1 for size in estimates(traced(x).shape)]
            widths = (more_m, more_n)[2 - len(stretches) :]
            widths = tuple(0 if one else w for one, w in zip(stretches, widths, strict=True))
            operands.insert(0, self._pad(x, widths, node))
        result = self._add(node, node.target, *operands, **node.kwargs)
        result = self._crop(result, (more_m, more_n), node)
        if more_n:  # For eager's strides. A fusion that reads it makes no copy.
            result = self._add(node, aten.clone.default, result)
        node.replace_all_uses_with(result)
        self.graph.erase_node(node)

    def share_with_sums(self) -> None:
        """A bias's gradient is summed from the padded matrix, or the other would be stored too."""
        for (x, widths), padded in self.padded.items():
            for user in list(x.users):
                if user.target is aten.sum.dim_IntList and user > padded:
                    user.replace_input_with(x, self._crop(padded, widths, user))

    def _pad(self, x: Node, widths: tuple[int, ...], origin: Node) -> Node:
        if not any(widths):
            return x
        if _is_transpose(x) and len(widths) == 2:
            return self._add(origin, aten.t.default, self._pad(operand(x), widths[::-1], origin))
        if (x, widths) not in self.padded:
            pairs = [side for width in reversed(widths) for side in (0, width)]
            self.padded[x, widths] = self._add(origin, aten.constant_pad_nd.default, x, pairs)
        return self.padded[x, widths]

    def _crop(self, x: Node, widths: tuple[int, ...], origin: Node) -> Node:
        for axis, width in enumerate(widths):
            if width:
                x = self._add(origin, aten.slice.Tensor, x, axis, 0, -width)
        return x

    def _add(self, origin: Node, op: Any, *args: Any, **kwargs: Any) -> Node:
        return add_call(origin, self.fake_mode, op, *args, **kwargs)
