"""The norms whose decompositions in torch don't suit a fusion."""

from fissure._backend.builder import Extent, Tensor, Value
from fissure._backend.lowering.rules import Result, aten, lowers


@lowers(aten.native_group_norm.default)
def group_norm(
    out: Result,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: Extent,
    channels: Extent,
    pixels: Extent,
    groups: int,
    eps: float,
) -> list[Value]:
    rows = out.take(x).reshape([batch, groups, channels // groups, pixels])
    mean = rows.along("mean", [2, 3])
    rstd = (rows.along("var", [2, 3], 0) + eps).apply("rsqrt")
    y = (rows - mean.unsqueeze([2, 3])) * rstd.unsqueeze([2, 3])
    if weight is not None:
        y = y * weight.reshape([groups, channels // groups, 1])
    if bias is not None:
        y = y + bias.reshape([groups, channels // groups, 1])
    return [y.reshape(out.shape), mean, rstd]


@lowers(aten._native_batch_norm_legit_no_training.default)
def batch_norm_in_evaluation(
    out: Result,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    eps: float,
) -> list[Value]:
    pixel_axes = range(1, x.rank - 1)
    rstd = (out.take(variance) + eps).apply("rsqrt")
    scale = rstd if weight is None else rstd * weight
    y = (out.take(x) - mean.unsqueeze(pixel_axes)) * scale.unsqueeze(pixel_axes)
    if bias is not None:
        y = y + bias.unsqueeze(pixel_axes)
    # On the CPU, the statistics that it returns are empty.
    return [y, *(saved.slice(0, 0, out.metas[1].shape[0]) for saved in (mean, rstd))]
