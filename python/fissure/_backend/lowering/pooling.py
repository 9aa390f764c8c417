"""Max pooling over small windows, as one comparison for each place in the window."""

import itertools
import math
from collections.abc import Sequence

import torch

from fissure._backend.builder import Tensor, Unfusible, Value
from fissure._backend.lowering.rules import Result, aten, lowers

MOST_WINDOW = 16


def pair(values: int | Sequence[int]) -> tuple[int, int]:
    return (values, values) if isinstance(values, int) else (values[0], values[-1])


@lowers(aten.max_pool2d_with_indices.default)
def max_pool2d(
    out: Result,
    x: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int] = (),
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    ceil_mode: bool = False,
) -> list[Value]:
    window, steps, pads = pair(kernel_size), pair(stride or kernel_size), pair(padding)
    if math.prod(window) > MOST_WINDOW or pair(dilation) != (1, 1):
        raise Unfusible("its window is large or dilated")
    if not x.dtype.is_floating_point:
        raise Unfusible("it pools integers")
    lowest = out.builder.value(-math.inf, x.widened().dtype)
    # With `ceil_mode`, the last window may reach up to a step past the padding.
    widths = pads[0], pads[0] + steps[0], pads[1], pads[1] + steps[1]
    padded = x.widened().along("pad", [x.rank - 2, x.rank - 1], lowest, *widths)

    top, left = (
        out.builder.iota(size).to(torch.int32) * step - pad
        for size, step, pad in zip(out.shape[-2:], steps, pads, strict=True)
    )
    top, width = top.unsqueeze([1]), x.shape[-1]
    best, where = lowest, top.apply("maximum", 0) * width + left.apply("maximum", 0)
    corner = top * width + left
    for row, column in itertools.product(*map(range, window)):
        term = padded.slice(-2, row, row + out.shape[-2] * steps[0] - steps[0] + 1, steps[0])
        term = term.slice(-1, column, column + out.shape[-1] * steps[1] - steps[1] + 1, steps[1])
        wins = (best < term).apply("bitwise_or", term.apply("is_nan"))
        best, where = wins.where(term, best), wins.where(corner + (row * width + column), where)
    return [best, where]
