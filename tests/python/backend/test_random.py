"""Random ops are judged by what must hold for any draw."""

import pytest
import torch
import torch.nn.functional as F

COUNT = 4096
#: Five standard errors of the mean of that many numbers of variance 1.
SLACK = 5 / COUNT**0.5


def compiled(function, reports, **options):
    options["explain"] = reports.append
    return torch.compile(function, backend="fissure", fullgraph=True, options=options)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_dropout_is_fused_and_has_one_mask_for_both_passes(device, layout):
    reports = []
    x = torch.rand(4, 16, 8, 8, device=device).add(1).to(memory_format=layout).requires_grad_()
    y = compiled(lambda x: F.dropout(x * 2, 0.25), reports)(x)
    y.backward(torch.ones_like(y))
    kept = y != 0
    assert abs(kept.float().mean() - 0.75) < SLACK / 2
    torch.testing.assert_close(y, x * 2 * kept / 0.75)
    torch.testing.assert_close(x.grad, 2 * kept / 0.75)
    assert y.stride() == x.stride()
    assert [(len(report.fusions), report.unfused) for report in reports] == [(1, [])] * 2


def test_draws_are_independent_and_follow_the_seed(device):
    def layers(x, identity):
        a = F.dropout(x @ identity) @ identity
        return a, F.dropout(x @ identity.T) @ identity, torch.rand_like(x), torch.rand_like(x)

    function = compiled(layers, [])
    inputs = torch.ones(64, 64, device=device), torch.eye(64, device=device)
    torch.manual_seed(1)
    draws = torch.stack([*function(*inputs), *function(*inputs)]).flatten(1)
    assert (draws.corrcoef() - torch.eye(8, device=device)).abs().max() < SLACK
    torch.manual_seed(1)
    assert torch.equal(torch.stack(function(*inputs)).flatten(1), draws[:4])


def test_layers_with_dropout_share_a_fusion(device):
    def layers(x, weight):
        for _ in range(3):
            x = F.dropout(x @ weight)
        return x

    reports = []
    compiled(layers, reports)(torch.ones(4, 4, device=device), torch.eye(4, device=device))
    assert [fusion.calls for fusion in reports[0].fusions] == [3]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_distributions_have_their_ranges_and_moments(device, dtype):
    def draw(p):
        return torch.rand_like(p), torch.randn(p.shape, dtype=dtype, device=device), p.bernoulli()

    reports = []
    draws = compiled(draw, reports)(torch.full([COUNT], 0.25, dtype=dtype, device=device))
    assert not reports[0].unfused
    assert [x.dtype for x in draws] == [dtype] * 3
    uniform, normal, coins = (x.double() for x in draws)
    assert 0 <= uniform.min() < 0.01 < 0.99 < uniform.max() < 1
    assert abs(normal.mean()) < SLACK
    assert abs(normal.std() - 1) < SLACK
    assert coins.unique().tolist() == [0, 1]
    assert abs(coins.mean() - 0.25) < SLACK / 2


def test_a_checkpoint_recomputes_the_same_mask(device):
    def checkpointed(x):
        return torch.utils.checkpoint.checkpoint(lambda x: F.dropout(x) * x, x, use_reentrant=False)

    x = torch.ones(256, device=device, requires_grad=True)
    y = compiled(checkpointed, [])(x)
    y.sum().backward()
    assert torch.equal(x.grad, 2 * y)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_each_replay_of_a_cuda_graph_draws_anew():
    reports = []
    function = compiled(F.dropout, reports, cuda_graphs=True)
    masks = [tuple(function(torch.ones(256, device="cuda")).tolist()) for _ in range(5)]
    assert reports[0].uncaptured is None
    assert len(set(masks)) == 5


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize(
    "draw",
    [
        torch.randn_like,
        lambda x: torch.randint_like(x, 1000),
        lambda x: torch.empty_like(x).uniform_(),
        lambda x: torch.zeros_like(x).exponential_(),
    ],
)
def test_two_draws_from_one_operand_differ(device, draw, trains):
    x = torch.ones(64, device=device, requires_grad=trains)
    difference = torch.compile(lambda x: x * (draw(x) - draw(x)), backend="fissure")
    assert difference(x).count_nonzero() > 32
