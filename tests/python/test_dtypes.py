"""Small integers, 8-bit floats and complex numbers against eager PyTorch."""

import itertools
import math

import pytest
import torch
from torch.testing import assert_close

from fissure import DataType, FusionDefinition
from fissure.pytorch_utils import torch_dtype_to_nvfuser_dtype as data_type

SMALL = [torch.int8, torch.uint8, torch.int16]
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]
COMPLEX = [torch.complex64, torch.complex128]
FUNCTIONS = "abs neg reciprocal sqrt rsqrt exp log log2 log10 sigmoid sin cos tan sinh cosh tanh"
FUNCTIONS += " asin acos atan asinh acosh atanh real imag isfinite isinf isnan isreal"


def both(run, names, *operands):
    results = run(lambda o, *xs: tuple(getattr(o, name)(*xs) for name in names.split()), *operands)
    wanted = {name: getattr(torch, name)(*operands) for name in names.split()}
    return dict(zip(wanted, results, strict=True)), wanted


@pytest.mark.parametrize("dtype", SMALL)
def test_small_integers_wrap(run, dtype):
    a = torch.arange(-32768, 32768, 251).to(dtype)
    names = "add sub mul minimum maximum lt ge bitwise_xor"
    assert_close(*both(run, names, a, a.flip(0) // 3))
    assert_close(*both(run, "abs neg sign bitwise_not sum", a))


def test_promotion_is_torchs(run):
    dtypes = [*SMALL, torch.int32, torch.float32, torch.float64, *COMPLEX]
    inputs = [torch.tensor([1, 100]).to(dtype) for dtype in dtypes]
    sums = run(lambda o, *xs: tuple(a + b for a, b in itertools.combinations(xs, 2)), *inputs)
    assert_close(sums, [a + b for a, b in itertools.combinations(inputs, 2)])
    floats = inputs[4:]
    assert_close(run(lambda o, *xs: tuple(x * 2j for x in xs), *floats), [x * 2j for x in floats])


@pytest.mark.parametrize("dtype", FP8)
def test_8_bit_floats_convert_as_torchs(run, dtype):
    every = torch.arange(256).to(torch.uint8).view(dtype)
    assert_close(
        run(lambda o, x: o.cast(x, DataType.Float), every),
        every.float(),
        rtol=0,
        atol=0,
        equal_nan=True,
    )
    halves = torch.arange(-32768, 32768, 8).short().view(torch.half).float()
    narrowed = run(lambda o, x: o.cast(o.cast(x, data_type(dtype)), DataType.Float), halves)
    saturated = halves.clamp(-448, 448) if dtype is torch.float8_e4m3fn else halves
    assert_close(narrowed, saturated.to(dtype).float(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_ops_match_eager(run, dtype):
    a, b = torch.randn(2, 6, 7, dtype=dtype) * 2
    assert_close(*both(run, FUNCTIONS, a), rtol=1e-5, atol=1e-6)
    assert_close(*both(run, "add sub mul div pow eq ne", a.T, b[:, 0]), rtol=1e-4, atol=1e-6)
    assert_close(run(lambda o, x: o.var_mean(x, [1]), a), torch.var_mean(a, 1))
    assert_close(run(lambda o, x: o.cumsum(x, 0), a), a.cumsum(0))
    assert_close(run(lambda o, x, y: o.matmul(x, y), a, b.T), a @ b.T)


def test_the_sign_of_a_zero_picks_the_side_of_a_branch_cut(run):
    pairs = [(x, zero) for x in (-2.0, 2.0) for zero in (0.0, -0.0)]
    z = torch.tensor([complex(*pair) for x in pairs for pair in (x, x[::-1])])
    assert_close(*both(run, "sqrt log asin acos atan asinh acosh atanh", z))


def test_complex_scalars_go_wherever_real_ones_do(run):
    z = torch.randn(2, 3, dtype=torch.complex64)

    def build(o, x, s):
        return (
            x * (s + 1j) + o.abs(s),
            o.where(o.real(x) > 0, s, 2),
            o.full([2], s, DataType.ComplexFloat),
            o.pad(x, [1, 0], complex(math.inf, 2)),
            o.scatter(x, o.full([1, 3], 1, DataType.Int), s, 0),
        )

    s = 3 - 4j
    wanted = (
        z * (s + 1j) + 5,
        torch.where(z.real > 0, s, 2).cdouble(),
        torch.full([2], s),
        torch.cat([torch.full([2, 1], complex(math.inf, 2)), z], 1),
        torch.stack([z[0], torch.full([3], s)]),
    )
    assert_close(run(build, z, s), wanted)


def test_a_complex_input_is_updated_and_validated(device):
    z = torch.randn(4, 6, dtype=torch.complex64, device=device)[:, ::2]
    wanted = z.exp()
    with FusionDefinition() as fd:
        x = fd.from_pytorch(z)
        fd.add_output(fd.ops.exp(x), x)
        fd.add_output(x * 1j)
    fd.validate([z.clone()[:, [0, 0, 1, 1, 2, 2]][:, ::2]], [z * 1j])
    fd.validate([z])
    assert_close(z, wanted)
