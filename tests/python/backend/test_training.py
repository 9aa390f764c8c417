"""Small models and optimizers follow eager's."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

LOOSE = {"rtol": 1e-3, "atol": 1e-4}


class Block(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.qkv = nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 32), nn.GELU(), nn.Linear(32, width))

    def forward(self, x):
        heads = self.qkv(self.norms[0](x)).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        x = x + F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2)
        return x + self.mlp(self.norms[1](x))


class Autocast(nn.Sequential):
    def forward(self, x):
        with torch.autocast(x.device.type, torch.bfloat16):
            return super().forward(x)


def test_a_transformer_trains_and_its_layers_share_fusions(twins):
    pair = twins(nn.Sequential(Block(), Block(), Block()))
    pair.check(torch.randn(2, 6, 16, requires_grad=True), **LOOSE)
    assert all("mm" in op or "attention" in op for op in pair.unfused)
    for report, calls in zip(pair.reports, pair.fusion_calls, strict=True):
        assert len(report.fusions) < calls


def test_autocast_gives_eagers_dtypes(twins):
    model = Autocast(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 8), nn.Softmax(-1))
    pair = twins(model).check(torch.randn(4, 8), rtol=0.05, atol=0.01)
    assert pair.unfused == {"addmm", "mm"}


@pytest.mark.parametrize("training", [True, False])
def test_a_channels_last_network_updates_its_statistics(twins, training):
    layers = nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 2, 1)
    pair = twins(nn.Sequential(*layers).to(memory_format=torch.channels_last).train(training))
    for _ in range(2):
        pair.check(torch.randn(2, 3, 6, 6).to(memory_format=torch.channels_last), **LOOSE)
    assert pair.unfused == {"convolution", "convolution_backward"}
    assert pair.fusion_calls[0] <= 2


def test_a_batch_norm_can_run_twice_before_its_backward_pass(device):
    model = nn.BatchNorm1d(3).to(device)
    twin = copy.deepcopy(model)
    x = torch.randn(2, 5, 3, device=device)
    for module in (torch.compile(model, backend="fissure"), twin):
        (module(x[0]) * module(x[1])).sum().backward()
    torch.testing.assert_close(model.weight.grad, twin.weight.grad)


def test_checkpointed_layers_are_recomputed(twins):
    def checkpointed(x, weight):
        def layer(x):
            return (x @ weight).tanh() @ weight

        return torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False)

    inputs = (torch.randn(4, 4, requires_grad=True) for _ in range(2))
    pair = twins(checkpointed).check(*inputs, **LOOSE)
    assert any("aten.tanh" in fusion.ops for fusion in pair.reports[1].fusions)


@pytest.mark.parametrize(
    "make",
    [
        lambda parameters: torch.optim.AdamW(parameters, lr=0.1, foreach=True),
        lambda parameters: torch.optim.SGD(parameters, lr=0.1, momentum=0.9, foreach=True),
    ],
    ids=["adamw", "sgd"],
)
def test_a_compiled_optimizer_is_one_fusion(device, make):
    ours = [torch.randn(shape, device=device, requires_grad=True) for shape in [(4, 3), (5,), (7,)]]
    theirs = copy.deepcopy(ours)
    reports = []
    options = {"explain": reports.append}
    steps = torch.compile(make(ours).step, backend="fissure", options=options), make(theirs).step
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for step in steps:
            step()
    torch.testing.assert_close(ours, theirs, **LOOSE)
    assert not reports[-1].unfused
    assert [fusion.calls for fusion in reports[-1].fusions] == [1]


def test_gradients_are_clipped_in_fusions(twins):
    def clip(*gradients):
        total = torch.nn.utils.get_total_norm(gradients, foreach=True)
        torch._foreach_mul_(gradients, (1 / total).clamp(max=1))

    assert not twins(clip).check(torch.randn(4, 3), torch.randn(5)).unfused


def test_a_matmul_with_odd_rows_is_padded(twins):
    def whole(*shape):
        return torch.randint(-1, 2, shape).bfloat16().requires_grad_()

    pair = twins(lambda x, weight, bias: F.linear(x, weight, bias))
    pair.check(whole(200, 203), whole(205, 203), whole(205), rtol=0.02, atol=0.1)
    assert any("aten.constant_pad_nd" in fusion.ops for fusion in pair.reports[0].fusions)
