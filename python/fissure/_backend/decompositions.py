"""What AOTAutograd decomposes as it traces, so that its partitioner can recompute the parts.

A softmax under autocast would otherwise save its f32 result for the backward pass, rather than its
bf16 operand. All other ops are decomposed later, and only if they are fused: see composites.py.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch._decomp import get_decompositions
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import statically_known_true

from fissure._backend.builder import compute_dtype
from fissure._backend.lowering.losses import MEAN
from fissure._backend.lowering.pooling import MOST_WINDOW, pair

aten = torch.ops.aten


def _nll_loss_backward(
    gradient: torch.Tensor,
    x: torch.Tensor,
    target: torch.Tensor,
    weight: torch.Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: torch.Tensor,
) -> torch.Tensor:
    """It compares where torch's own decomposition scatters, and so never stores its zeros."""
    axis = min(x.ndim - 1, 1)
    along_axis = [-1 if other == axis else 1 for other in range(x.ndim)]
    if reduction == MEAN:
        gradient = gradient / total_weight
    if x.ndim > 1:
        target = target.unsqueeze(axis)
        gradient = gradient.unsqueeze(axis) if gradient.ndim else gradient
    if weight is not None:
        gradient = gradient * weight.view(along_axis)
    classes = torch.arange(x.shape[axis], dtype=torch.int32, device=x.device).view(along_axis)
    hit = classes == torch.where(target == ignore_index, -1, target.int())
    return torch.where(hit, -gradient, 0).contiguous()


def _max_pool2d_backward(
    gradient: torch.Tensor,
    x: torch.Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
    indices: torch.Tensor,
) -> Any:
    """Each pixel asks the windows that hold it whether it won. Only narrow indices are saved."""
    window, steps, pads = pair(kernel_size), pair(stride or kernel_size), pair(padding)
    if math.prod(window) > MOST_WINDOW or pair(dilation) != (1, 1):
        return NotImplemented
    height, width = x.shape[-2:]

    def at_pixels(y: torch.Tensor, back: tuple[int, ...], fill: int) -> torch.Tensor:
        """Of the last window that starts at or before each pixel, or of one `back` from it."""
        y = F.pad(y, [back[1], window[1], back[0], window[0]], value=fill)
        y = y[..., :, None, :, None].expand(*y.shape[:-1], steps[0], y.shape[-1], steps[1])
        y = y.flatten(-2).flatten(-3, -2)
        return y.narrow(-2, pads[0], height).narrow(-1, pads[1], width)

    narrow = torch.int16 if statically_known_true(height * width <= 2**15) else torch.int32
    winners = indices.to(narrow).int()
    pixels = torch.arange(height * width, dtype=torch.int32, device=x.device).view(height, width)
    wide = gradient.to(compute_dtype(gradient.dtype))
    overlaps = [range(math.ceil(size / step)) for size, step in zip(window, steps, strict=True)]
    total = functools.reduce(
        torch.add,
        (
            torch.where(at_pixels(winners, back, -1) == pixels, at_pixels(wide, back, 0), 0)
            for back in itertools.product(*overlaps)
        ),
    )
    return total.to(x.dtype).contiguous(memory_format=suggest_memory_format(x))


def _max_pool3d_backward(gradient: torch.Tensor, x: torch.Tensor, *rest: Any) -> Any:
    """For channels-last, CUDA's kernel adds a batch axis to a result that was traced without."""
    if x.ndim != 4 or not x.is_cuda:
        return NotImplemented
    *settings, indices = rest
    batched = aten.max_pool3d_with_indices_backward(
        gradient[None], x[None], *settings, indices[None]
    )
    return batched[0]


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    """Only the mask is saved. Whatever else the backward pass wants is recomputed from it."""
    if train is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    mask = torch.rand_like(x, dtype=torch.float32) >= p
    return x * mask * (1 / (1 - p) if p < 1 else 0.0), mask


def _transpose(x: torch.Tensor, a: int, b: int) -> torch.Tensor:
    order = list(range(max(x.ndim, 1)))
    order[a], order[b] = order[b], order[a]
    return x.permute(order[: x.ndim])


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    **get_decompositions(
        [
            aten._log_softmax.default,
            aten._log_softmax_backward_data.default,
            aten._safe_softmax.default,
            aten._softmax.default,
            aten._softmax_backward_data.default,
            aten.nll_loss2d_forward.default,
            aten.nll_loss_forward.default,
            # The partitioner does not know these for views.
            aten.detach.default,
        ]
    ),
    aten.transpose.int: _transpose,
    aten.max_pool2d_with_indices_backward.default: _max_pool2d_backward,
    aten.max_pool3d_with_indices_backward.default: _max_pool3d_backward,
    aten.native_dropout.default: _dropout,
    aten.nll_loss2d_backward.default: _nll_loss_backward,
    aten.nll_loss_backward.default: _nll_loss_backward,
}
