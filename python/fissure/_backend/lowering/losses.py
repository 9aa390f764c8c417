"""The losses whose decompositions in torch don't give eager's results."""

import math
import struct

from fissure._backend.builder import Tensor, Value
from fissure._backend.lowering.rules import Result, aten, lowers

MEAN = 1
"""Of a loss's `reduction`."""

# Eager's bound is an f32 in every dtype.
(_LEAST_VARIANCE,) = struct.unpack("f", struct.pack("f", 1e-12))


def _per_element(out: Result, y: Value, reduction: int) -> Value:
    """A mean shares its gradient among the elements."""
    return y / out.take(math.prod(out.shape)) if reduction == MEAN else y


@lowers(aten.binary_cross_entropy_backward.default)
def binary_cross_entropy_backward(
    out: Result,
    gradient: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = MEAN,
) -> Value:
    p = out.take(x)
    y = (
        out.take(gradient)
        * (p - target)
        / (p * (p.apply("neg") + 1)).apply("maximum", _LEAST_VARIANCE)
    )
    if weight is not None:
        y = y * weight
    return _per_element(out, y, reduction)


@lowers(aten.soft_margin_loss_backward.default)
def soft_margin_loss_backward(
    out: Result, gradient: Tensor, x: Tensor, target: Tensor, reduction: int
) -> Value:
    """Torch's `sigmoid(z) - 1` cancels, and `sigmoid(-z)` gives 0 in place of a subnormal."""
    sign = out.take(target).apply("neg")
    odds = (sign * out.take(x)).apply("exp")
    y = out.take(gradient) * sign * (odds / (odds + 1))
    return _per_element(out, y, reduction)


@lowers(aten.smooth_l1_loss_backward.default)
def smooth_l1_loss_backward(
    out: Result, gradient: Tensor, x: Tensor, target: Tensor, reduction: int, beta: float
) -> Value:
    """Torch's takes the sign of a NaN, which is 0."""
    error = out.take(x) - out.take(target)
    slope = error.apply("abs").apply("ge", beta).where(error.apply("sign"), error / beta)
    y = out.take(gradient) * slope
    return _per_element(out, y, reduction)
