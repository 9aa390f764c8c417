"""Each op of the front end against eager PyTorch, and nvFuser's promotion."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from fissure import DataType, FusionDefinition, NotSupported, UserError

generator = torch.Generator().manual_seed(0)
X = torch.randn(3, 4, 5, generator=generator)
Y = torch.randn(3, 4, 5, generator=generator)
ROW = torch.randn(5, generator=generator)
INTS = torch.tensor([-7, -1, 0, 6, 13])
DIVISORS = torch.tensor([2, -3, 5, -4, 3])
EDGES = torch.tensor([-math.inf, -2.5, -0.0, 0.5, 1.5, math.inf, math.nan])
INDEX = torch.randint(0, 4, (3, 2, 5), generator=generator)

MATH = "acos acosh asin asinh atan atanh cos cosh erf erfc erfinv exp exp2 expm1 lgamma log log10"
MATH += " log1p log2 reciprocal rsqrt sigmoid sin sinh sqrt tan tanh"
KEPT = "abs ceil floor frac relu round sign trunc neg"
PREDICATES = "signbit isfinite isinf isnan isneginf isposinf isreal logical_not"


def each(names):
    return lambda ops, *operands: tuple(getattr(ops, name)(*operands) for name in names.split())


def eager(names, *operands):
    return tuple(getattr(torch, name)(*operands) for name in names.split())


@pytest.mark.parametrize("names", [MATH, KEPT, PREDICATES], ids=["math", "kept", "predicates"])
@pytest.mark.parametrize("x", [EDGES, EDGES.double()], ids=["f32", "f64"])
def test_unary_ops_match_eager(run, names, x):
    assert_close(run(each(names), x), eager(names, x), equal_nan=True)


def test_math_on_integers_and_halves_gives_float(run):
    for x in (INTS, INTS.bool(), ROW.half(), ROW.bfloat16()):
        assert_close(run(each("exp tanh"), x), eager("exp tanh", x.float()))


def test_some_unary_ops_keep_halves_and_integers(run):
    names = "abs ceil floor relu round sign trunc"
    for x in (ROW.half(), INTS, INTS.int() + 2**30):
        assert_close(run(each(names), x), eager(names, x))
    assert run(each("neg"), ROW.half())[0].dtype == torch.float32
    assert_close(run(each(PREDICATES), INTS), eager(PREDICATES, INTS))


def test_binary_ops_match_eager_and_broadcast_a_lower_rank(run):
    names = "add sub mul div fmod remainder pow atan2 nextafter minimum maximum eq ne lt le gt ge"
    names += " logical_and logical_or"
    assert_close(run(each(names), X, ROW), eager(names, X, ROW), equal_nan=True)


def test_integer_ops_match_eager(run):
    names = "fmod remainder gcd bitwise_and bitwise_or bitwise_xor"
    assert_close(run(each(names), INTS, DIVISORS), eager(names, INTS, DIVISORS))
    quotient, ratio, rest = run(each("div truediv mod"), INTS, DIVISORS)
    assert quotient.tolist() == [-3, 0, 0, -1, 4]
    assert_close(ratio, INTS / DIVISORS)
    assert rest.tolist() == [-1, -1, 0, 2, 1]
    shifts = each("bitwise_left_shift bitwise_right_shift logical_right_shift")
    assert [x.item() for x in run(shifts, torch.tensor([-8]).int(), 2)] == [-32, -2, 2**30 - 2]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (ROW.half(), ROW.half(), torch.float32),
        (ROW.half(), ROW.bfloat16(), torch.float32),
        (ROW, 1.5, torch.float32),
        (INTS, 1.5, torch.float64),
        (INTS.bool(), 1.5, torch.float64),
        (INTS.bool(), 1, torch.int64),
        (INTS.bool(), INTS.bool(), torch.bool),
        (INTS.int(), 1, torch.int32),
        (INTS.int(), INTS, torch.int64),
        (INTS, ROW, torch.float32),
        (ROW, torch.tensor(1.0).double(), torch.float32),
        (INTS, torch.tensor(1.0).double(), torch.float64),
        (torch.tensor(1.0), 2.0, torch.float32),
    ],
)
def test_promotion(run, a, b, expected):
    total = run(lambda ops, a, b: ops.add(a, b), a, b)
    assert_close(total, a.to(expected) + torch.as_tensor(b).to(expected))


def test_a_full_reduction_promotes_as_if_it_had_dimensions(run):
    assert run(lambda ops, a, b: ops.sum(a) + b, ROW.double(), ROW).dtype == torch.float64


def test_where_keeps_halves_and_takes_numbers_as_double(run):
    half, double = run(
        lambda ops, c, x: (ops.where(c, x, 0.5), ops.where(c, 1.0, 2.0)), ROW > 0, ROW.half()
    )
    assert_close(half, torch.where(ROW > 0, ROW.half(), 0.5))
    assert_close(double, torch.where(ROW > 0, 1.0, 2.0).double())


def test_operators(run):
    def formula(a, b):
        return abs(-a) * 2 - b, (a & b) | (a ^ 3), a << 2 >> 1, 2 ** abs(b), a < b, a == b, a != 6

    assert_close(run(lambda _, a, b: formula(a, b), INTS, DIVISORS), formula(INTS, DIVISORS))
    assert [x.tolist() for x in run(lambda _, a: (a / 2, a % 2), INTS[:1])] == [[-3], [-1]]


CASES = {
    "lerp": (lambda o, x, y: o.lerp(x, y, o.abs(y)), lambda: X.lerp(Y, Y.abs())),
    "addcmul": (lambda o, x, y: o.addcmul(x, y, y, 0.5), lambda: X.addcmul(Y, Y, value=0.5)),
    "add_alpha": (lambda o, x, y: o.add_alpha(x, y, 3), lambda: X + 3 * Y),
    "sub_alpha": (lambda o, x, y: o.sub_alpha(x, y, 3), lambda: X - 3 * Y),
    "clamp": (lambda o, x, y: o.clamp(x, None, 0.5), lambda: X.clamp(max=0.5)),
    "crossed clamp": (lambda o, x, y: o.clamp(x, 1.0, -1.0), lambda: torch.full_like(X, -1)),
    "threshold": (lambda o, x, y: o.threshold(x, 0.1, 9.0), lambda: F.threshold(X, 0.1, 9.0)),
    "2023 methods": (lambda o, x, y: x.mul(y).sum([1]), lambda: (X * Y).sum(1)),
    "broadcast index": (
        lambda o, x, y: o.index_select(x, o.broadcast(o.iota(2, 3, -2), [True, False, True]), 1),
        lambda: X[:, [3, 1]],
    ),
    "silu": (lambda o, x, y: o.silu(x), lambda: F.silu(X)),
    "cast": (lambda o, x, y: o.cast(x * 4, DataType.Int32), lambda: (X * 4).int()),
    "segment_set": (lambda o, x, y: o.segment_set(x + y) * x, lambda: (X + Y) * X),
    "permute": (lambda o, x, y: o.permute(x, [-1, 0, 1]), lambda: X.permute(2, 0, 1)),
    "reshape": (lambda o, x, y: o.reshape(x, [x.size(1), -1]), lambda: X.reshape(4, 15)),
    "2023 reshape": (lambda o, x, y: o.reshape(x, [3, 4, 5], [60]), lambda: X.flatten()),
    "2023 squeeze of more than 1": (lambda o, x, y: o.squeeze(x, [3, 4, 5], [0]), lambda: X),
    "expand": (lambda o, x, y: o.expand(x, [2, -1, 4, -1]), lambda: X.expand(2, 3, 4, 5)),
    "squeeze expanded": (
        lambda o, x, y: o.squeeze(o.expand(x, [2, -1, -1, -1]), [0], True),
        lambda: X,
    ),
    "broadcast_in_dim": (
        lambda o, x, y: o.broadcast_in_dim(
            o.sum(x, 1), output_shape=y.shape(), broadcast_dims=[0, 2]
        ),
        lambda: X.sum(1, keepdim=True).expand(3, 4, 5),
    ),
    "slice": (lambda o, x, y: o.slice(x, [1, 0, 2], [9, 4, 3]), lambda: X[1:, :, 2:3]),
    "slice past the end": (lambda o, x, y: o.slice(x, [7, 0, 0], [9, 4, 5]), lambda: X[7:]),
    "slice from a computed negative": (
        lambda o, x, y: o.slice(x, [0, 0, x.size(0) - 5], x.shape()),
        lambda: X[:, :, -2:],
    ),
    "select": (lambda o, x, y: o.select(x, x.size(0) - 4, 1), lambda: X[:, -1]),
    "pad": (lambda o, x, y: o.pad(x, [1, -2, 0, 3], 2.0), lambda: F.pad(X, [1, -2, 0, 3], value=2)),
    "cat": (lambda o, x, y: o.cat([x, y], -2), lambda: torch.cat([X, Y], 1)),
    "cat of pads": (
        lambda o, x, y: o.cat([o.pad(x, [0, 5]), o.pad(y, [5, 0])], 2, manual_padding=True),
        lambda: torch.cat([X, Y], 2),
    ),
    "sum of all": (lambda o, x, y: o.sum(x, DataType.Double), lambda: X.double().sum()),
    "sum of bools": (lambda o, x, y: o.sum(x > y, axes=[0, -1]), lambda: (X > Y).sum((0, 2))),
    "prod": (lambda o, x, y: o.prod(x, axis=1, keepdim=True), lambda: X.prod(1, keepdim=True)),
    "max and min": (lambda o, x, y: (o.max(x, dim=0), o.min(x)), lambda: (X.amax(0), X.min())),
    "var": (lambda o, x, y: o.var(x, [0, 2], 0), lambda: X.var((0, 2), correction=0)),
    "var_mean": (
        lambda o, x, y: o.var_mean(x, [1], keepdim=True),
        lambda: torch.var_mean(X, 1, keepdim=True),
    ),
    "welford": (
        lambda o, x, y: o.welford(x, [0, 1]),
        lambda: (X.mean((0, 1)), X.var((0, 1)) * 11, torch.full([5], 12)),
    ),
    "mean, argmax and flip": (
        lambda o, x, y: (o.mean(x, [1]), o.argmax(x, 2), o.argmin(x, 0), o.flip(x, [0, 2])),
        lambda: (X.mean(1), X.argmax(2), X.argmin(0), X.flip(0, 2)),
    ),
    "scans": (
        lambda o, x, y: (o.cumsum(x, 1, 2.0), o.cumprod(x, 0), o.cummax(x, 2), o.cummin(x, -1)),
        lambda: (X.cumsum(1) + 2, X.cumprod(0), X.cummax(2).values, X.cummin(2).values),
    ),
    "triu": (lambda o, x, y: o.triu(x, -1), lambda: X.triu(-1)),
    "full": (
        lambda o, x, y: o.full(size=[2, x.size(0)], arg=7, dtype=DataType.Half),
        lambda: torch.full([2, 3], 7).half(),
    ),
    "iota": (
        lambda o, x, y: (o.iota(3, 10, -2, DataType.Int32), o.iota(2, 0.5, dtype=DataType.Float)),
        lambda: (torch.tensor([10, 8, 6]).int(), torch.tensor([0.5, 1.5])),
    ),
    "matmul": (lambda o, x, y: o.matmul(x, o.permute(y, [0, 2, 1])), lambda: X @ Y.mT),
    "linear": (lambda o, x, y: o.linear(x, o.sum(y, 0)), lambda: F.linear(X, Y.sum(0))),
    "argsort": (lambda o, x, y: o.argsort(x, 1, True), lambda: X.argsort(1, descending=True)),
    "topk": (lambda o, x, y: o.topk(x, 2, largest=False), lambda: tuple(X.topk(2, largest=False))),
}


@pytest.mark.parametrize("name", CASES)
def test_op_matches_eager(run, name):
    build, expected = CASES[name]
    assert_close(run(build, X, Y), expected())


def test_lookups_match_eager(run):
    unique = Y.argsort(1)[:, :2]
    outputs = run(
        lambda o, x, index, unique, picks: (
            o.gather(x, index, 1),
            o.take_along_axis(x, o.slice(index, [0, 0, 0], [1, 2, 5]), 1),
            o.scatter(x, unique, 0.5, 1),
            o.index_select(x, picks, -1),
            o.embedding_fwd(index, o.sum(x, 0), None, 1.0),
        ),
        *(X, INDEX, unique, torch.tensor([4, 0]).int()),
    )
    expected = (
        X.gather(1, INDEX),
        X.take_along_dim(INDEX[:1], 1),
        X.scatter(1, unique, 0.5),
        X[..., [4, 0]],
        F.embedding(INDEX, X.sum(0), max_norm=1.0),
    )
    assert_close(outputs, expected)


def test_max_of_nothing_is_the_identity(run):
    assert run(lambda ops, x: ops.max(x, [1]), torch.empty(2, 0)).tolist() == [-math.inf] * 2


def test_batch_norm_updates_its_running_values(device):
    tensors = [X, ROW[:4], ROW[1:], torch.zeros(4), torch.ones(4)]
    x, weight, bias, mean, var = inputs = [tensor.to(device, copy=True) for tensor in tensors]
    with FusionDefinition() as fd:
        fd.add_output(fd.ops.batch_norm(*map(fd.from_pytorch, inputs), 0.1, 1e-5, True)[0])
    running = [mean.clone(), var.clone()]
    expected = F.batch_norm(x, *running, weight, bias, training=True)
    assert_close([*fd.execute(inputs), mean, var], [expected, *running])


def test_as_of_restores_the_meanings_of_2023(run):
    divide_and_shift = each("div bitwise_right_shift")
    three = torch.tensor([3])
    assert [x.item() for x in run(divide_and_shift, three, 2, as_of="2023-05-01")] == [1.5, 12]
    assert [x.item() for x in run(divide_and_shift, three, 2, as_of="2023-05-20")] == [1, 12]
    assert [x.item() for x in run(divide_and_shift, three, 2)] == [1, 0]


def test_without_strict_a_slice_takes_steps_and_negative_starts(run):
    sliced = run(lambda o, x: o.slice(x, [0, -3, 0], [None, None, 5], [1, 1, 2]), X, strict=False)
    assert_close(sliced, X[:, -3:, ::2])


MISTAKES = [
    (lambda o, x: o.add(x), TypeError, "2 operand"),
    (lambda o, x: o.add(x, "1"), TypeError, "not str"),
    (lambda o, x: o.add(x, X), TypeError, "not Tensor"),
    (lambda o, x: o.erf(o.add(x, 1j)), NotSupported, "ComplexFloat"),
    (lambda o, x: o.imag(x), UserError, "must be complex"),
    (lambda o, x: o.uniform(0, 1, [2], DataType.Int), UserError, "real floats"),
    (lambda o, x: o.rand_like(x, rng_seed=1), UserError, "go together"),
    (lambda o, x: o.cast(x, torch.float32), TypeError, "DataType"),
    (lambda o, x: o.cast(x, DataType.Float4_e2m1fn), NotSupported, "Float4_e2m1fn"),
    (lambda o, x: o.bitwise_and(x, x), UserError, "integers or Bool"),
    (lambda o, x: o.nextafter(o.cast(x, DataType.Half), 1.0), UserError, "Float or Double"),
    (lambda o, x: o.where(x, x, x), UserError, "must be Bool"),
    (lambda o, x: o.clamp(x, x, None), TypeError, "Scalar"),
    (lambda o, x: o.permute(x, [0.0, 1.0, 2.0]), TypeError, "not float"),
    (lambda o, x: o.permute(x, [0, 1, 1]), UserError, "twice"),
    (lambda o, x: o.permute(x, [0, 1, 3]), IndexError, "out of range"),
    (lambda o, x: o.permute(x, [0]), UserError, "1 entries for 3"),
    (lambda o, x: o.reshape(x, [-1, -1]), UserError, "only one"),
    (lambda o, x: o.reshape(x, [2**63]), TypeError, "64 bits"),
    (lambda o, x: o.squeeze(x, [0]), UserError, "no broadcast"),
    (lambda o, x: o.squeeze(o.expand(x, [2, -1, -1, -1]), [0]), UserError, "squeeze_expanded"),
    (lambda o, x: o.cumsum(o.expand(x, [2, -1, -1, -1]), 0), UserError, "expanded"),
    (lambda o, x: o.broadcast(x, [True, False]), UserError, "1 False entries"),
    (lambda o, x: o.slice(x, [0, 0, -1], [1, 1, 1]), UserError, "below 0"),
    (lambda o, x: o.slice(x, [0, 0, 0], [4, 4, 4], [1, 1, 2]), UserError, "stride of 2"),
    (lambda o, x: o.pad(x, [1]), UserError, "pairs"),
    (lambda o, x: o.pad(x, [1, 1], 3), UserError, "DataType.Int"),
    (lambda o, x: o.cat([x, o.cast(x, DataType.Int)]), UserError, "cast one"),
    (lambda o, x: o.sum(x, []), UserError, "empty"),
    (lambda o, x: o.sum(x, dims=[0], axes=[0]), TypeError, "old and its new"),
    (lambda o, x: o.max(x, [0], dtype=DataType.Double), UserError, "Null"),
    (lambda o, x: o.var(x, [0], -1), UserError, "at least 0"),
    (lambda o, x: o.var_mean(x, 1.0), TypeError, "not float"),
    (lambda o, x: o.var_mean(o.cast(x, DataType.Half), [0]), UserError, "cast"),
    (lambda o, x: o.iota(3, 0.5), UserError, "start"),
    (lambda o, x: o.iota(3, 0, 0), UserError, "step"),
    (lambda o, x: o.scatter(x, x, x, 0), UserError, "integers"),
    (lambda o, x: o.nv_block_quantize(x), NotImplementedError, "nv_block_quantize"),
    (lambda o, x: o.softmax(x), AttributeError, "softmax"),
]


@pytest.mark.parametrize(("build", "error", "words"), MISTAKES)
def test_mistakes_are_named(build, error, words):
    with FusionDefinition() as fd, pytest.raises(error, match=words):
        build(fd.ops, fd.from_pytorch(X))
