"""Sixteen fusions from real models, each written once for PyTorch and once for Fissure.

Each is made at one shape, usually rows by columns, from which its inputs' shapes follow.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from workload import EPSILON, Random, Shape, Workload, name_of

from fissure import DataType, FusionDefinition
from fissure import Tensor as Value


@dataclass(frozen=True)
class Fusion:
    eager: Callable[..., Tensor | tuple[Tensor, ...]]
    define: Callable[..., list[Value]]  # From the definition and its inputs, to the outputs.
    inputs: Callable[..., list[Tensor]]  # From a Random and the shape.
    shape: Shape
    tiny_shape: Shape = (24, 40)
    dtype: torch.dtype = torch.bfloat16


def widen(fd: FusionDefinition, x: Value) -> Any:
    return fd.ops.cast(x, DataType.Float)


def columns(fd: FusionDefinition, x: Value, start: int, stop: int, shape: Shape) -> Any:
    return fd.ops.slice(x, [0] * (len(shape) - 1) + [start], [*shape[:-1], stop])


# Pointwise work.


def rope_pairs(table: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = table[: q.shape[2], None].unbind(-1)
    even, odd = q.transpose(1, 2).unflatten(-1, (-1, 2)).unbind(-1)
    return even * cos - odd * sin, odd * cos + even * sin


def define_rope_pairs(fd: FusionDefinition, shape: Shape, table: Value, q: Value) -> list[Value]:
    batch, heads, length, width = shape

    def parts(pairs: Value, sizes: Shape) -> list[Any]:
        pairs = fd.ops.reshape(pairs, sizes)
        return [fd.ops.squeeze(columns(fd, pairs, i, i + 1, sizes), [4]) for i in (0, 1)]

    used = fd.ops.slice(table, [0, 0, 0], [length, width // 2, 2])
    cos, sin = parts(used, (1, length, 1, width // 2, 2))
    even, odd = parts(fd.ops.permute(q, [0, 2, 1, 3]), (batch, length, heads, width // 2, 2))
    return [even * cos - odd * sin, odd * cos + even * sin]


def rope_halves(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    wide = x.float()
    low, high = wide.chunk(2, -1)
    return (wide * cos + torch.cat([-high, low], -1) * sin).to(x.dtype)


def define_rope_halves(
    fd: FusionDefinition, shape: Shape, x: Value, cos: Value, sin: Value
) -> list[Value]:
    wide, half = widen(fd, x), shape[-1] // 2
    low, high = (columns(fd, wide, start, start + half, shape) for start in (0, half))
    return [fd.ops.cast(wide * cos + fd.ops.cat([-high, low], -1) * sin, x.dtype())]


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(x.float() + bias.float(), approximate="tanh").to(x.dtype)


def define_bias_gelu(fd: FusionDefinition, _: Shape, x: Value, bias: Value) -> list[Value]:
    h = widen(fd, x) + widen(fd, bias)
    inner = (h + h * h * h * 0.044715) * math.sqrt(2 / math.pi)
    return [fd.ops.cast(h * 0.5 * (fd.ops.tanh(inner) + 1.0), x.dtype())]


def swiglu(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return (functional.silu(gate.float()) * up.float()).to(x.dtype)


def define_swiglu(fd: FusionDefinition, shape: Shape, x: Value) -> list[Value]:
    half = shape[-1] // 2
    gate, up = (widen(fd, columns(fd, x, start, start + half, shape)) for start in (0, half))
    return [fd.ops.cast(fd.ops.silu(gate) * up, x.dtype())]


def transpose_add(a: Tensor, b: Tensor) -> Tensor:
    return b + a.T


def define_transpose_add(fd: FusionDefinition, _: Shape, a: Value, b: Value) -> list[Value]:
    return [row_major(fd, fd.ops.cast(b + fd.ops.permute(a, [1, 0]), b.dtype()))]


def row_major(fd: FusionDefinition, x: Value) -> Any:
    return fd.ops.stride_order(x, list(reversed(range(x.ndim))))


def nchw_to_nhwc(x: Tensor, scale: Tensor) -> Tensor:
    return torch.relu(x.movedim(1, 3).float() * scale).to(x.dtype).contiguous()


def define_nchw_to_nhwc(fd: FusionDefinition, _: Shape, x: Value, scale: Value) -> list[Value]:
    scaled = widen(fd, fd.ops.permute(x, [0, 2, 3, 1])) * scale
    return [row_major(fd, fd.ops.cast(fd.ops.relu(scaled), x.dtype()))]


def add(a: Tensor, b: Tensor) -> Tensor:
    return a + b


def define_add(fd: FusionDefinition, _: Shape, a: Value, b: Value) -> list[Value]:
    return [fd.ops.cast(a + b, a.dtype())]


def adam(weight: Tensor, mean: Tensor, square: Tensor, grad: Tensor) -> tuple[Tensor, ...]:
    mean.mul_(0.9).add_(grad, alpha=0.1)
    square.mul_(0.99).add_(grad * grad, alpha=0.01)
    weight -= mean * 1e-3 / (square.sqrt() + 1e-8)
    return weight, mean, square


def define_adam(
    fd: FusionDefinition, _: Shape, weight: Value, mean: Value, square: Value, grad: Any
) -> list[Value]:
    new_mean = mean * 0.9 + grad * 0.1
    new_square = square * 0.99 + grad * grad * 0.01
    new_weight = weight - new_mean * 1e-3 / (fd.ops.sqrt(new_square) + 1e-8)
    values = [new_weight, new_mean, new_square]
    for value, target in zip(values, (weight, mean, square), strict=True):
        fd.add_output(value, target)
    return values


# Reductions.


def sum_inner(x: Tensor) -> Tensor:
    return torch.sum(x, 1, dtype=torch.float32)


def sum_outer(x: Tensor) -> Tensor:
    return torch.sum(x, 0, dtype=torch.float32)


def sum_all(x: Tensor) -> Tensor:
    return torch.sum(x * x)


def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x.float(), 1).to(x.dtype)


def less_maximum(fd: FusionDefinition, x: Value) -> Any:
    wide = widen(fd, x)
    return wide - fd.ops.max(wide, [1], keepdim=True)


def define_softmax(fd: FusionDefinition, _: Shape, x: Value) -> list[Value]:
    powers = fd.ops.exp(less_maximum(fd, x))
    return [fd.ops.cast(powers / fd.ops.sum(powers, [1], keepdim=True), x.dtype())]


def residual_layer_norm(
    x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    h = x.float() + residual.float()
    normal = functional.layer_norm(h, weight.shape, weight.float(), bias.float(), EPSILON)
    return h.to(x.dtype), normal.to(x.dtype)


def standardize(fd: FusionDefinition, x: Value, dims: list[int]) -> Any:
    variance, mean = fd.ops.var_mean(x, dims, correction=0, keepdim=True)
    return (x - mean) * fd.ops.rsqrt(variance + EPSILON)


def define_residual_layer_norm(
    fd: FusionDefinition,
    _: Shape,
    x: Value,
    residual: Value,
    weight: Value,
    bias: Value,
) -> list[Value]:
    h = widen(fd, x) + widen(fd, residual)
    normal = standardize(fd, h, [1]) * weight + bias
    return [fd.ops.cast(h, x.dtype()), fd.ops.cast(normal, x.dtype())]


def rms_norm_backward(
    grad: Tensor, x: Tensor, inverse_rms: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    wide, normal = grad.float(), x.float() * inverse_rms
    weighted = wide * weight.float()
    grad_x = (weighted - normal * torch.mean(weighted * normal, 1, keepdim=True)) * inverse_rms
    return grad_x.to(x.dtype), torch.sum(wide * normal, 0).to(x.dtype)


def define_rms_norm_backward(
    fd: FusionDefinition,
    _: Shape,
    grad: Value,
    x: Value,
    inverse_rms: Value,
    weight: Value,
) -> list[Value]:
    wide, normal = widen(fd, grad), widen(fd, x) * inverse_rms
    weighted = wide * weight
    mean = fd.ops.sum(weighted * normal, [1], keepdim=True) / fd.ops.size(x, 1)
    grads = [(weighted - normal * mean) * inverse_rms, fd.ops.sum(wide * normal, [0])]
    return [fd.ops.cast(value, x.dtype()) for value in grads]


def batch_norm_nhwc(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    wide = x.float()
    variance, mean = torch.var_mean(wide, (0, 1, 2), correction=0)
    return torch.relu((wide - mean) * torch.rsqrt(variance + EPSILON) * weight + bias).to(x.dtype)


def define_batch_norm_nhwc(
    fd: FusionDefinition, _: Shape, x: Value, weight: Value, bias: Value
) -> list[Value]:
    normal = standardize(fd, widen(fd, x), [0, 1, 2]) * weight + bias
    return [fd.ops.cast(fd.ops.relu(normal), x.dtype())]


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return -torch.log_softmax(logits.float(), 1).gather(1, labels.unsqueeze(1))[:, 0]


def define_cross_entropy(
    fd: FusionDefinition, _: Shape, logits: Value, labels: Value
) -> list[Value]:
    shifted = less_maximum(fd, logits)
    log_softmax = shifted - fd.ops.log(fd.ops.sum(fd.ops.exp(shifted), [1], keepdim=True))
    picked = fd.ops.take_along_axis(log_softmax, fd.ops.broadcast(labels, [False, True]), 1)
    return [-fd.ops.squeeze(picked, [1])]


FUSIONS = {
    "rope_pairs": Fusion(
        rope_pairs,
        define_rope_pairs,
        lambda r, b, h, n, d: [r(4 * n, d // 2, 2), r(b, h, n, d)],
        shape=(8, 32, 1024, 128),
        tiny_shape=(2, 3, 5, 16),
        dtype=torch.float32,
    ),
    "rope_halves": Fusion(
        rope_halves,
        define_rope_halves,
        lambda r, b, h, n, d: [r(b, h, n, d), r.f32(n, d), r.f32(n, d)],
        shape=(4, 32, 4096, 128),
        tiny_shape=(2, 3, 5, 16),
    ),
    "bias_gelu": Fusion(
        bias_gelu,
        define_bias_gelu,
        lambda r, m, n: [r(m, n), r(n)],
        shape=(16384, 8192),
    ),
    "swiglu": Fusion(swiglu, define_swiglu, lambda r, m, n: [r(m, n)], shape=(16384, 14336)),
    "transpose_add": Fusion(
        transpose_add,
        define_transpose_add,
        lambda r, m, n: [r(n, m), r(m, n)],
        shape=(8192, 8192),
        dtype=torch.float32,
    ),
    "nchw_to_nhwc": Fusion(
        nchw_to_nhwc,
        define_nchw_to_nhwc,
        lambda r, n, c, h, w: [r(n, c, h, w), r.f32(c)],
        shape=(256, 128, 56, 56),
        tiny_shape=(2, 16, 6, 6),
    ),
    "odd_stride_add": Fusion(
        add,
        define_add,
        lambda r, m, n: [r(m, n + 4)[:, 1 : n + 1], r(m, n)],
        shape=(8192, 8191),
        tiny_shape=(24, 39),
        dtype=torch.float16,
    ),
    "adam_in_place": Fusion(
        adam,
        define_adam,
        lambda r, m, n: [r(n, m).T, r(n, m).T, r(n, m).abs().T, r(m, n)],
        shape=(8192, 4096),
        dtype=torch.float32,
    ),
    "sum_inner": Fusion(
        sum_inner,
        lambda fd, _, x: [fd.ops.sum(widen(fd, x), [1])],
        lambda r, m, n: [r(m, n)],
        shape=(16384, 8192),
    ),
    "sum_outer": Fusion(
        sum_outer,
        lambda fd, _, x: [fd.ops.sum(widen(fd, x), [0])],
        lambda r, m, n: [r(m, n)],
        shape=(16384, 8192),
    ),
    "sum_all": Fusion(
        sum_all,
        lambda fd, _, x: [fd.ops.sum(x * x, [0, 1])],
        lambda r, m, n: [r(m, n)],
        shape=(8192, 16384),
        dtype=torch.float32,
    ),
    "softmax": Fusion(softmax, define_softmax, lambda r, m, n: [r(m, n)], shape=(32768, 4096)),
    "residual_layer_norm": Fusion(
        residual_layer_norm,
        define_residual_layer_norm,
        lambda r, m, n: [r(m, n), r(m, n), r(n), r(n)],
        shape=(32768, 4096),
    ),
    "rms_norm_backward": Fusion(
        rms_norm_backward,
        define_rms_norm_backward,
        lambda r, m, n: [r(m, n), r(m, n), r.f32(m, 1), r(n)],
        shape=(32768, 4096),
    ),
    "batch_norm_nhwc": Fusion(
        batch_norm_nhwc,
        define_batch_norm_nhwc,
        lambda r, n, h, w, c: [r(n, h, w, c), r.f32(c), r.f32(c)],
        shape=(256, 56, 56, 128),
        tiny_shape=(2, 6, 6, 16),
    ),
    "cross_entropy": Fusion(
        cross_entropy,
        define_cross_entropy,
        lambda r, m, n: [r(m, n), torch.randint(n, (m,), device=r.device)],
        shape=(8192, 50257),
        tiny_shape=(24, 41),
    ),
}

SWEPT = (
    "bias_gelu",
    "transpose_add",
    "sum_inner",
    "sum_outer",
    "softmax",
    "residual_layer_norm",
    "rms_norm_backward",
)
SWEEP_SHAPES = (
    (1048576, 48),
    (131072, 768),
    (65536, 1025),
    (16384, 5120),
    (8191, 8191),
    (2048, 32768),
    (512, 131072),
    (16, 4194304),
)
TINY_SWEEP_SHAPES = ((70, 6), (3, 301))


def _workload(kind: str, dtype: torch.dtype, shape: Shape, symbolic: bool) -> Workload:
    fusion = FUSIONS[kind]
    return Workload(
        name_of(kind, dtype, shape),
        fusion.eager,
        lambda device: fusion.inputs(Random(device, dtype), *shape),
        define=lambda fd, *values: fusion.define(fd, shape, *values),
        symbolic=symbolic,
    )


def fixed(tiny: bool) -> list[Workload]:
    return [
        _workload(kind, fusion.dtype, fusion.tiny_shape if tiny else fusion.shape, symbolic=False)
        for kind, fusion in FUSIONS.items()
    ]


def sweep(tiny: bool) -> list[Workload]:
    return [
        _workload(kind, dtype, shape, symbolic=True)
        for kind in SWEPT
        for dtype in (torch.float32, torch.bfloat16)
        for shape in (TINY_SWEEP_SHAPES if tiny else SWEEP_SHAPES)
    ]
