"""Layers that more than one suite has, as models write them: in f32 between narrow tensors."""

import torch
from torch import Tensor
from torch.nn import functional
from workload import EPSILON, Random

aten = torch.ops.aten


def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x.float(), -1).to(x.dtype)


def softmax_backward(grad: Tensor, y: Tensor) -> Tensor:
    wide: Tensor = aten._softmax_backward_data(grad.float(), y.float(), -1, torch.float32)
    return wide.to(y.dtype)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits.float(), labels, reduction="none")


def cross_entropy_backward(logits: Tensor, labels: Tensor, grad: Tensor) -> Tensor:
    """From the logits alone, so that it has a softmax of its own."""
    hit = torch.arange(logits.shape[1], device=logits.device) == labels[:, None]
    return ((torch.softmax(logits.float(), 1) - hit.float()) * grad[:, None]).to(logits.dtype)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
    y, mean, rstd = torch.native_layer_norm(
        x.float(), weight.shape, weight.float(), bias.float(), EPSILON
    )
    return y.to(x.dtype), mean, rstd


def layer_norm_backward(
    grad: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, weight: Tensor
) -> list[Tensor]:
    wide = weight.float()
    grads = aten.native_layer_norm_backward(
        grad.float(), x.float(), weight.shape, mean, rstd, wide, wide, [True] * 3
    )
    return [each.to(x.dtype) for each in grads]


def layer_norm_backward_inputs(r: Random, rows: int, width: int) -> list[Tensor]:
    return [r(rows, width), r(rows, width), r.f32(rows, 1), r.positive(rows, 1), r(width)]


def rms_normalized(x: Tensor, weight: Tensor) -> Tensor:
    wide = x.float()
    return wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + EPSILON) * weight


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return rms_normalized(x, weight).to(x.dtype)


def residual_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    h = x.float() + residual
    return h.to(x.dtype), rms_normalized(h, weight).to(x.dtype)


def rms_norm_backward_inputs(r: Random, rows: int, width: int) -> list[Tensor]:
    return [r(rows, width), r(rows, width), r.positive(rows, 1), r(width)]


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.float().chunk(2, -1)
    return x * cos + torch.cat([-high, low], -1) * sin
