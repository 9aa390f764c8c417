"""The kinds of fusion that real models have, at shapes that are drawn from a seed.

A kind draws its sizes, and gives a function with its arguments. Tune on some seeds, and report on
others.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from workload import EPSILON, Random, Workload, name_of

from suites import fixed, layers
from suites.layers import aten

Drawn = tuple[Callable[..., Any], list[Any]]
Kind = Callable[["Sizes", Random], Drawn]

LARGE: list[Kind] = []
DECODE: list[Kind] = []


def large(kind: Kind) -> Kind:
    LARGE.append(kind)
    return kind


def decode(kind: Kind) -> Kind:
    DECODE.append(kind)
    return kind


class Sizes:
    """Draws sizes. Tiny ones, for the simulator, keep what they must be a multiple of."""

    def __init__(self, seed: str, tiny: bool) -> None:
        self._random = random.Random(seed)
        self._tiny = tiny

    def between(self, low: float, high: float, step: int = 1) -> int:
        """Evenly on a logarithmic scale."""
        if self._tiny:
            return min(step, 8) * self._random.randint(2, 3)
        size = math.exp(self._random.uniform(math.log(low), math.log(high)))
        return max(round(size / step), 1) * step

    def one_of(self, *sizes: int) -> int:
        return min(*sizes, 4) if self._tiny else self._random.choice(sizes)

    def width(self) -> int:
        """A transformer's hidden size."""
        return self.between(512, 8192, 128)

    def channels(self) -> int:
        return self.between(64, 1024, 32)

    def side(self) -> int:
        """Of a feature map."""
        return self.between(14, 128, 2)

    def vocabulary(self) -> int:
        return self.between(30_000, 200_000, self.one_of(1, 64))

    def count(self, *each: int) -> int:
        """How many blocks of that shape make a tensor that no L2 cache holds twice."""
        return max(self.between(2**24.5, 2**26.5) // (1 if self._tiny else math.prod(each)), 2)

    def rows(self, width: int) -> tuple[int, int]:
        return self.count(width), width

    def images(self) -> tuple[int, int, int, int]:
        channels, side = self.channels(), self.side()
        return self.count(channels, side, side), channels, side, side

    def parameters(self) -> list[tuple[int, ...]]:
        """Of two transformer layers: two dozen matrices and vectors."""
        n = self.between(512, 1536, 128)
        layer = [(3 * n, n), (3 * n,), (n, n), (n,), (4 * n, n), (4 * n,), (n, 4 * n), *[(n,)] * 5]
        return layer[:2] if self._tiny else 2 * layer

    def tokens(self) -> int:
        """In one step of decoding."""
        return self.between(1, 64)


def channels_last(r: Random, shape: Sequence[int]) -> Tensor:
    batch, channels, *pixels = shape
    return r(batch, *pixels, channels).movedim(-1, 1)


# Norms.


@large
def layer_norm(s: Sizes, r: Random) -> Drawn:
    m, n = s.rows(s.width())
    return layers.layer_norm, [r(m, n), r(n), r(n)]


@large
def layer_norm_backward(s: Sizes, r: Random) -> Drawn:
    return layers.layer_norm_backward, layers.layer_norm_backward_inputs(r, *s.rows(s.width()))


@large
def wide_layer_norm_backward(s: Sizes, r: Random) -> Drawn:
    shape = s.rows(s.between(8192, 20480, 1024))
    return layers.layer_norm_backward, layers.layer_norm_backward_inputs(r, *shape)


@large
def residual_rms_norm(s: Sizes, r: Random) -> Drawn:
    m, n = s.rows(s.width())
    return layers.residual_rms_norm, [r(m, n), r(m, n), r(n)]


@large
def wide_rms_norm_backward(s: Sizes, r: Random) -> Drawn:
    shape = s.rows(s.between(8192, 20480, 1024))
    return fixed.rms_norm_backward, layers.rms_norm_backward_inputs(r, *shape)


@large
def modulated_layer_norm(s: Sizes, r: Random) -> Drawn:
    """A diffusion transformer's, with rows a little past a power of two."""

    def function(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        normal = functional.layer_norm(x.float(), x.shape[-1:])
        return (normal * (1 + scale.float()) + shift).to(x.dtype)

    length, n = s.between(256, 4096, 64), s.one_of(512, 1024, 2048, 4096) + s.one_of(32, 64, 128)
    batch = s.count(length, n)
    return function, [r(batch, length, n), r(batch, 1, n), r(batch, 1, n)]


@large
def norm_transpose_rope(s: Sizes, r: Random) -> Drawn:
    def function(q: Tensor, weight: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        normal = layers.rms_normalized(q, weight).transpose(1, 2)
        return layers.rotated(normal, cos, sin).to(q.dtype).contiguous()

    length, heads, n = s.between(512, 4096, 64), s.between(8, 40, 4), s.one_of(64, 96, 128, 256)
    q = r(s.count(length, heads, n), length, heads, n)
    return function, [q, r(n), r.f32(length, n), r.f32(length, n)]


def _group_norm_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    normal = functional.group_norm(x.float(), math.gcd(32, len(weight)), weight, bias, EPSILON)
    return functional.silu(normal).to(x.dtype)


@large
def group_norm(s: Sizes, r: Random) -> Drawn:
    shape = s.images()
    return _group_norm_silu, [r(*shape), r.f32(shape[1]), r.f32(shape[1])]


@large
def group_norm_nhwc(s: Sizes, r: Random) -> Drawn:
    def function(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        groups = x.float().flatten(1, 2).unflatten(2, (math.gcd(32, len(weight)), -1))
        variance, mean = torch.var_mean(groups, (1, 3), correction=0, keepdim=True)
        normal = ((groups - mean) * torch.rsqrt(variance + EPSILON)).view(x.shape)
        return functional.silu(normal * weight + bias).to(x.dtype)

    n, c, h, w = s.images()
    return function, [r(n, h, w, c), r.f32(c), r.f32(c)]


@large
def batch_norm(s: Sizes, r: Random) -> Drawn:
    def function(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        normal = functional.batch_norm(x.float(), None, None, weight, bias, training=True)
        return normal.relu().to(x.dtype)

    shape = s.images()
    return function, [r(*shape), r.f32(shape[1]), r.f32(shape[1])]


@large
def batch_norm_backward_nhwc(s: Sizes, r: Random) -> Drawn:
    def function(grad: Tensor, x: Tensor, weight: Tensor, mean: Tensor, rstd: Tensor) -> Any:
        grad_x, *others = aten.native_batch_norm_backward(
            grad.float(), x.float(), weight, None, None, mean, rstd, True, EPSILON, [True] * 3
        )
        return grad_x.to(x.dtype), *others

    shape = s.images()
    grad, x, c = channels_last(r, shape), channels_last(r, shape), shape[1]
    return function, [grad, x, r.f32(c), r.f32(c), r.positive(c)]


# Softmax and losses.


@large
def masked_softmax(s: Sizes, r: Random) -> Drawn:
    def function(scores: Tensor, mask: Tensor) -> Tensor:
        return torch.softmax(scores.float() * 0.125 + mask, -1).to(scores.dtype)

    heads, n = s.between(8, 16), s.between(128, 1536)
    batch = s.count(heads, n, n)
    return function, [r(batch, heads, n, n), r(batch, 1, 1, n)]


@large
def softmax_backward(s: Sizes, r: Random) -> Drawn:
    shape = s.rows(s.between(128, 4096, 8))
    return layers.softmax_backward, [r(*shape), r(*shape)]


@large
def cross_entropy(s: Sizes, r: Random) -> Drawn:
    m, n = s.rows(s.vocabulary())
    return layers.cross_entropy, [r(m, n), r.below(n, m)]


@large
def cross_entropy_backward(s: Sizes, r: Random) -> Drawn:
    m, n = s.rows(s.vocabulary())
    return layers.cross_entropy_backward, [r(m, n), r.below(n, m), r.f32(m)]


# Pooling, and other reductions.


@large
def pool_by_reshape(s: Sizes, r: Random) -> Drawn:
    def function(x: Tensor) -> Tensor:
        windows: Tensor = x.unflatten(3, (-1, 2)).unflatten(2, (-1, 2))
        return windows.float().mean((3, 5)).to(x.dtype)

    return function, [r(*s.images())]


@large
def pool_by_reshape_nhwc(s: Sizes, r: Random) -> Drawn:
    n, c, h, w = s.images()
    return lambda x: x.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).amax((2, 4)), [r(n, h, w, c)]


@large
def global_pool(s: Sizes, r: Random) -> Drawn:
    c, side = s.between(256, 2048, 64), s.between(7, 28)
    return lambda x: x.float().mean((2, 3)).to(x.dtype), [r(s.count(c, side, side), c, side, side)]


@large
def combine_experts(s: Sizes, r: Random) -> Drawn:
    def function(x: Tensor, gates: Tensor) -> Tensor:
        return (x * gates[..., None]).sum(1).to(x.dtype)

    k, n = s.one_of(2, 4, 6, 8), s.width()
    m = s.count(k, n)
    return function, [r(m, k, n), r.f32(m, k)]


@large
def gelu_backward_with_bias(s: Sizes, r: Random) -> Drawn:
    def function(grad: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        wide = aten.gelu_backward(grad.float(), x.float())
        return wide.to(x.dtype), wide.sum(0)

    shape = s.rows(4 * s.width())
    return function, [r(*shape), r(*shape)]


@large
def quantize_groups(s: Sizes, r: Random) -> Drawn:
    group = s.one_of(32, 64, 128)

    def function(x: Tensor) -> tuple[Tensor, Tensor]:
        groups = x.float().unflatten(1, (-1, group))
        scale = groups.abs().amax(2, keepdim=True) / 127
        return (groups / scale).round().to(torch.int8).flatten(1), scale

    return function, [r(*s.rows(s.width()))]


# Scans.


@large
def outer_scan(s: Sizes, r: Random) -> Drawn:
    length, n = s.between(256, 8192, 64), s.between(256, 4096, 64)
    return lambda x: x.float().cumsum(1).to(x.dtype), [r(s.count(length, n), length, n)]


@large
def inner_scan(s: Sizes, r: Random) -> Drawn:
    return lambda x: x.float().cumsum(1).to(x.dtype), [r(*s.rows(s.between(256, 8192, 8)))]


@large
def long_scan(s: Sizes, r: Random) -> Drawn:
    rows = s.between(1, 8)
    return lambda x: x.float().cumsum(1), [r(rows, s.count(rows))]


# Pointwise work and data movement.


@large
def cat_of_halves(s: Sizes, r: Random) -> Drawn:
    def function(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        low, high = x.float().chunk(2, -1)
        return torch.cat([low * cos - high * sin, high * cos + low * sin], -1).to(x.dtype)

    length, n = s.between(512, 8192, 64), s.one_of(64, 80, 128)
    x = r(s.count(length, n), length, n)
    return function, [x, r.f32(length, n // 2), r.f32(length, n // 2)]


@large
def swiglu_backward(s: Sizes, r: Random) -> Drawn:
    def function(grad: Tensor, x: Tensor) -> Tensor:
        gate, up = x.float().chunk(2, -1)
        halves = [aten.silu_backward(grad * up, gate), grad * functional.silu(gate)]
        return torch.cat(halves, -1).to(x.dtype)

    m, n = s.rows(s.between(2048, 16384, 256))
    return function, [r(m, n), r(m, 2 * n)]


@large
def geglu(s: Sizes, r: Random) -> Drawn:
    shape = s.rows(4 * s.width())
    return lambda a, b: (functional.gelu(a.float()) * b).to(a.dtype), [r(*shape), r(*shape)]


@large
def embedding_layer_norm(s: Sizes, r: Random) -> Drawn:
    def function(positions: Tensor, table: Tensor, ids: Tensor, weight: Tensor) -> Tensor:
        h = functional.embedding(ids, table).float() + positions
        return functional.layer_norm(h, weight.shape, weight).to(table.dtype)

    length, n, words = s.between(128, 2048, 64), s.between(512, 2048, 128), s.between(4e3, 3e4)
    ids = r.below(words, s.count(length, n), length)
    return function, [r(length, n), r(words, n), ids, r.f32(n)]


@large
def dequantize_groups(s: Sizes, r: Random) -> Drawn:
    def function(scales: Tensor, packed: Tensor) -> Tensor:
        nibbles = torch.stack([packed & 15, packed >> 4], -1).flatten(2)
        return ((nibbles.float() - 8) * scales).to(scales.dtype).flatten(1)

    groups, size = s.between(16, 128), s.one_of(32, 64, 128)
    m = s.count(groups, size)
    return function, [r(m, groups, 1), r.below(256, m, groups, size // 2, dtype=torch.uint8)]


@large
def pixel_shuffle(s: Sizes, r: Random) -> Drawn:
    return lambda x: functional.pixel_shuffle(x.relu(), 2), [r(*s.images())]


@large
def shifted_windows(s: Sizes, r: Random) -> Drawn:
    window = s.one_of(7, 8, 12)

    def function(x: Tensor) -> Tensor:
        shifted = x.roll((-(window // 2),) * 2, (1, 2))
        tiles: Tensor = shifted.unflatten(2, (-1, window)).unflatten(1, (-1, window))
        return tiles.transpose(2, 3).contiguous()

    side, c = window * s.between(2, 8), s.between(96, 768, 32)
    return function, [r(s.count(side, side, c), side, side, c)]


# Many tensors at once.


@large
def gradient_norm(s: Sizes, r: Random) -> Drawn:
    def function(*grads: Tensor) -> Tensor:
        return torch.stack([grad.float().square().sum() for grad in grads]).sum().sqrt()

    return function, [r(*shape) for shape in s.parameters()]


@large
def momentum_step(s: Sizes, r: Random) -> Drawn:
    def function(*tensors: Tensor) -> list[Tensor]:
        for grad, weight, momentum in zip(tensors[::3], tensors[1::3], tensors[2::3], strict=True):
            momentum.mul_(0.9).add_(grad)
            weight.sub_(momentum, alpha=0.01)
        return [*tensors[1::3], *tensors[2::3]]

    return function, [make(*shape) for shape in s.parameters() for make in (r, r.f32, r.f32)]


# Decoding, where a launch takes longer than the bytes do.


@decode
def decode_residual_rms_norm(s: Sizes, r: Random) -> Drawn:
    m, n = s.tokens(), s.between(2048, 8192, 512)
    return layers.residual_rms_norm, [r(m, n), r(m, n), r(n)]


@decode
def decode_rope(s: Sizes, r: Random) -> Drawn:
    def function(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
        return [layers.rotated(x, cos, sin).to(x.dtype) for x in (q, k)]

    m, heads, n = s.tokens(), s.between(4, 16), s.one_of(64, 128)
    return function, [r(m, 4 * heads, n), r(m, heads, n), r.f32(m, 1, n), r.f32(m, 1, n)]


@decode
def decode_swiglu(s: Sizes, r: Random) -> Drawn:
    return fixed.swiglu, [r(s.tokens(), s.between(8192, 57344, 512))]


@decode
def decode_attention_softmax(s: Sizes, r: Random) -> Drawn:
    return layers.softmax, [r(s.tokens(), s.between(8, 32, 8), s.between(256, 8192))]


@decode
def decode_sampling_softmax(s: Sizes, r: Random) -> Drawn:
    def function(logits: Tensor, temperatures: Tensor) -> Tensor:
        return torch.softmax(logits / temperatures, 1)

    m = s.tokens()
    return function, [r(m, s.vocabulary()), r.positive(m, 1)]


@decode
def decode_argmax(s: Sizes, r: Random) -> Drawn:
    return lambda logits: logits.argmax(1), [r(s.tokens(), s.vocabulary())]


def _workload(kind: Kind, seed: int, tiny: bool) -> Workload:
    key = f"{kind.__name__} {seed}"
    (dtype,) = random.Random(f"{key} dtype").choices(
        [torch.bfloat16, torch.float16, torch.float32], [4, 1, 1]
    )

    def draw(device: str) -> Drawn:
        return kind(Sizes(key, tiny), Random(device, dtype))

    function, examples = draw("meta")
    name = name_of(kind.__name__, dtype, max(examples, key=Tensor.numel).shape)
    return Workload(name, function, lambda device: draw(device)[1])


def drawn(kinds: Sequence[Kind], seeds: Sequence[int], tiny: bool) -> list[Workload]:
    return [_workload(kind, seed, tiny) for seed in seeds for kind in kinds]
