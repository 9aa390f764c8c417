"""Each kind of op is fused, and gives eager's results."""

import pytest
import torch
import torch.nn.functional as F


def randn(*shape, dtype=torch.float32, grad=False):
    return torch.randn(shape, dtype=dtype, requires_grad=grad)


def test_promotion_is_pytorchs(twins):
    def mixed(half, bf, single, small, wide, mask, point):
        return (
            half + bf,
            half * 2.5,
            small + wide,
            small / wide,
            small * 0.5,
            mask + mask,
            mask * small,
            half + point,
            small + 2**40,
            torch.sin(small),
            torch.where(mask, half, single),
            small > 0.5,
            bf == 0.1,
            bf > point,
            mask.sum(),
            small.cumsum(0),
            2**small,
        )

    bf = torch.tensor([0.1, 0.2, 0.1, 3.0], dtype=torch.bfloat16)
    integers = torch.tensor([0, 1, 2, 3], dtype=torch.int32), torch.tensor([5, -6, 7, 8])
    point = torch.tensor(0.1, dtype=torch.float64)
    inputs = randn(4, dtype=torch.half), bf, randn(3, 1), *integers, randn(4) > 0, point
    assert not twins(mixed).check(*inputs).unfused


def test_small_integers_wrap(twins):
    def wrap(pixels, x):
        return pixels * 3 - 100, pixels / 255, pixels + x.to(torch.int8), pixels.sum(), -pixels > 9

    assert not twins(wrap).check(torch.tensor([0, 99, 255]).byte(), randn(3) * 9).unfused


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_a_sure_prediction_has_eagers_gradient(twins, reduction):
    def loss(p, target):
        return F.binary_cross_entropy(p, target, target + 1, reduction=reduction)

    p = torch.tensor([3e-14, 0.25, 1.0], dtype=torch.float64, requires_grad=True)
    assert not twins(loss).check(p, torch.full_like(p, 0.5), rtol=1e-13, atol=0).unfused


def test_halves_are_rounded_after_each_op(twins):
    x = randn(256, dtype=torch.bfloat16)
    twins(lambda x, y: (x + y) - y).check(x, x * 0 + 64, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_divisions_round_as_asked(twins, dtype):
    def divisions(a, b):
        return a // b, a % b, torch.fmod(a, b), torch.div(a, b, rounding_mode="trunc")

    a, b = torch.tensor([[7, -7, 6, 0, 1]]).T.to(dtype), torch.tensor([2, -2, 3, -9]).to(dtype)
    scale = 0.1 if dtype.is_floating_point else 1
    assert not twins(divisions).check(a, b * scale).unfused


def test_reductions_and_scans(twins):
    def reductions(x):
        return (
            x.sum(),
            x.mean((0, -1), keepdim=True),
            x.var(1),
            torch.std_mean(x, 0, correction=0),
            x.max(1),
            x.argmin(),
            x.amin(()),
            x.prod(2),
            (x > 1).any(1),
            (x > -3).all(),
            x.cumsum(1),
            x.round().cummax(2),
            x.logsumexp(-1),
            torch.linalg.vector_norm(x, dim=1),
            x[0, 0, 0].sum(0),
            x[:0].sum(0),
        )

    assert not twins(reductions).check(randn(3, 4, 5)).unfused


def test_views_and_moves(twins):
    def moves(x):
        a, b = (x * 2).chunk(2, dim=-1)
        return (
            torch.cat([-b, a], -1),
            torch.stack(x.unbind(1)) + 1,
            x.transpose(0, 2).reshape(-1)[1::3].exp(),
            F.pad(x, [1, -2, 0, 3], value=0.5),
            x[:, None, -1].expand(-1, 2, -1).flip(0),
            x.repeat(2, 1, 1, 3),
            x.roll(1, 2).triu(),
        )

    assert not twins(moves).check(randn(3, 4, 6, grad=True)).unfused


def test_lookups(twins):
    def lookups(x, i, j):
        return (
            F.embedding(i.abs(), x[0]),
            x[i],
            x[:, i, j],
            x[i, :, j],
            x.index_select(2, j),
            x.gather(0, i.abs().view(2, 2, 1)),
            x.scatter(2, j.view(1, 1, 2), 7.0),
            x.scatter_add(0, i.abs().view(4, 1, 1), x.view(4, 3, 5)),
        )

    i, j = torch.tensor([[0, -1], [2, -2]]), torch.tensor([4, 0])
    assert not twins(lookups).check(randn(3, 4, 5), i, j).unfused


@pytest.mark.parametrize("lookup", [lambda x, i: x[i] + 1, lambda x, i: x[i * 0, i] + 1])
def test_an_index_out_of_range_is_an_index_error(lookup):
    with pytest.raises(IndexError, match="out of range"):
        torch.compile(lookup, backend="fissure")(randn(3, 3), torch.tensor([3]))


def test_factories(twins):
    def factories(x):
        steps = torch.arange(0.5, 2, 0.25, device=x.device)
        return (
            x + steps,
            torch.full_like(x, 3),
            x.new_ones(2, dtype=torch.int32),
            torch.zeros_like(x),
        )

    assert not twins(factories).check(randn(6, 2).T).unfused


def test_activations_and_their_gradients(twins):
    def activations(x):
        functions = F.gelu, F.silu, F.relu, F.elu, F.softplus, F.hardswish, F.leaky_relu, F.mish
        return [function(x) for function in (*functions, torch.tanh, torch.sigmoid)]

    assert not twins(activations).check(randn(5, 7, grad=True)).unfused


def test_norms_and_their_gradients(twins):
    def norms(x, weight, bias):
        return (
            F.layer_norm(x, [6], weight, bias),
            F.rms_norm(x, [6], weight),
            F.group_norm(x, 2, weight, bias),
            x.softmax(1),
        )

    inputs = randn(3, 6, 6, grad=True), randn(6, grad=True), randn(6, grad=True)
    assert not twins(norms).check(*inputs, rtol=1e-4, atol=1e-4).unfused


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_max_pooling_and_its_gradient(twins, layout):
    def pools(x):
        return F.max_pool2d(x, 3, 2, 1, return_indices=True), F.max_pool2d(
            x, (2, 1), 3, ceil_mode=True
        )

    x = torch.randint(3, (2, 3, 7, 8)).float()  # With ties.
    assert not twins(pools).check(x.to(memory_format=layout).requires_grad_()).unfused


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("shape", [(), (4,), (4, 2, 3)])
def test_cross_entropy_and_its_gradient(twins, reduction, shape):
    def loss(x, target, weight):
        return F.cross_entropy(x, target, weight, ignore_index=2, reduction=reduction)

    target = torch.arange(torch.Size(shape).numel()).view(shape) % 5
    x = randn(*shape[:1], 5, *shape[1:], grad=True)
    assert not twins(loss).check(x, target, torch.rand(5)).unfused


def test_ops_that_are_not_fused_still_run(twins):
    def mixed(x):
        spectrum = torch.fft.rfft(x.sin()) * 2
        return (x.sort().values @ x.T).cos(), spectrum.abs() + 1, (x + 1).diagonal().exp()

    pair = twins(mixed).check(randn(4, 6, grad=True), rtol=1e-4, atol=1e-4)
    assert {"mm", "sort", "_fft_r2c"} <= pair.unfused
    assert "torch.complex64 is not fused" in str(pair.reports[0])


def test_an_op_past_the_compilers_limits_stays_an_aten_call(twins):
    pair = twins(lambda x: x.repeat([1] * 11 + [2]) + 1).check(torch.ones([1] * 12))
    assert "aten.repeat is not fused: a tensor has more than 12 axes" in str(pair.reports[0])


def test_control_flow_and_custom_ops_run(twins):
    @torch.library.custom_op("fissure_test::add_one", mutates_args=["x"])
    def add_one(x: torch.Tensor) -> None:
        x.add_(1)

    def branch(x):
        doubled = x * 2
        add_one(x)
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (doubled,)) + x

    twins(branch).check(torch.ones(3)).check(-3 * torch.ones(3))


def test_a_nan_bound_clamps_as_eager_does_on_the_device(twins):
    def clamps(x):
        return x.clamp(min=float("nan")), x.clamp_max(float("nan")), x.clamp_min(0), x.clamp_max(0)

    assert twins(clamps).check(randn(5)).unfused == {"clamp", "clamp_max"}


@pytest.mark.parametrize("dynamic", [False, True])
def test_copies_of_views_and_identities_are_fused(twins, dynamic):
    def copies(x):
        return (
            torch.expand_copy(x[:1], [2, 3, -1]),
            torch.select_copy(x, 1, -1),
            torch.narrow_copy(x, -1, 1, 2),
            torch.unsqueeze_copy(x, 0),
            torch.permute_copy(x, [1, 0]),
            torch.slice_copy(x, 0, 1, 4, 2),
            torch.alias_copy(x),
            *torch.split_copy(x, 3),
            x + torch.eye(*x.shape, device=x.device),
            torch.eye(2, dtype=torch.int8, device=x.device),
        )

    assert not twins(copies, dynamic=dynamic).check(randn(5, 4)).unfused


def test_an_op_on_numbers_alone_gives_a_tensor(twins, device):
    def scaled(x):
        return x.add_(2.0, alpha=2.0) * torch.mul(2.0, 3)

    # That tensor is on the CPU, whose ops stay ATen calls in a graph for a GPU.
    assert twins(scaled).check(randn(3)).unfused == ({"mul"} if device == "cuda" else set())


@pytest.mark.parametrize("dtype", [torch.int8, torch.float16, torch.bfloat16])
def test_limits_are_rounded_where_eager_rounds_them(twins, dtype):
    limits = [-1.7, -0.3, -0.1, 0.1, 0.3, 1.7]

    def limited(x):
        return [
            y
            for limit in limits
            for y in (F.threshold(x, limit, -2.5), F.hardtanh(x, min(limit, 0), max(limit, 0)))
        ]

    x = torch.tensor(limits).to(dtype).requires_grad_(dtype.is_floating_point)
    assert not twins(limited).check(x, atol=0.05, rtol=0).unfused


@pytest.mark.parametrize("alpha", [0.3, -2, torch.inf])
def test_exponential_units_treat_a_zero_as_eager_does(twins, alpha):
    def units(x):
        return F.elu(x, alpha), F.celu(x, alpha), F.selu(x)

    x = torch.tensor([-30, -0.5, 0, 2, torch.nan], requires_grad=True)
    assert not twins(units).check(x).unfused


def test_running_statistics_in_halves_are_rounded_once(twins):
    def update(x, mean, variance):
        F.batch_norm(x, mean, variance, training=True)
        return mean + 0

    x = torch.tensor([[-15.875], [-2.046875]], dtype=torch.bfloat16)
    assert not twins(update).check(x, x.new_ones(1), x.new_ones(1)).unfused


def test_gradients_keep_a_nan(twins):
    def losses(x, y, z):
        return x.logit(), y.logit(0.25), F.smooth_l1_loss(z, torch.ones_like(z), beta=0.5)

    inputs = [torch.tensor([torch.nan, -1, 0.1, 0.6, 2], requires_grad=True) for _ in range(3)]
    assert not twins(losses).check(*inputs).unfused


def test_the_gradient_of_a_soft_margin_loss_does_not_cancel(device):
    x = torch.tensor([9.0, 14.0], device=device, requires_grad=True)
    loss = torch.compile(F.soft_margin_loss, backend="fissure")(x, torch.ones_like(x))
    expected = -(-x.detach()).sigmoid() / 2
    torch.testing.assert_close(torch.autograd.grad(loss, x)[0], expected, rtol=1e-5, atol=0)


def test_zeros_of_either_sign_are_different_operands(device):
    both = torch.compile(lambda x: x.copysign(0.0) - x.copysign(-0.0), backend="fissure")
    assert both(torch.ones(1, device=device)).item() == 2
