"""Which ops run together."""

import torch


def fused(report):
    return [[op.removeprefix("aten.") for op in fusion.ops] for fusion in report.fusions]


def test_ops_wait_for_the_call_that_needs_them(twins):
    def gated(x, w):
        gate = (x @ w).sigmoid()
        return (gate * (w @ x)) @ w

    report = twins(gated).check(torch.randn(4, 4), torch.randn(4, 4)).reports[0]
    assert fused(report) == [["sigmoid", "mul"]]


def test_a_reduction_runs_where_its_terms_are_computed(twins):
    def summed(x, w):
        y = (x @ w).tanh()
        z = y @ w
        return z + y.sum(0)

    report = twins(summed).check(torch.randn(32, 4), torch.randn(4, 4)).reports[0]
    assert fused(report) == [["tanh", "sum"], ["add"]]


def test_a_widened_value_is_not_stored(twins):
    def widened(x, w):
        wide = x.float()
        return wide.sin() @ w + wide

    report = twins(widened).check(torch.randn(4, 4).half(), torch.randn(4, 4)).reports[0]
    assert fused(report) == [["_to_copy", "sin"], ["_to_copy", "add"]]


def test_a_long_sum_does_not_keep_all_its_terms(twins):
    def total(x, w):
        return sum(x[i] @ w for i in range(len(x)))

    pair = twins(total).check(torch.randn(30, 4, 4), torch.randn(4, 4), rtol=1e-4, atol=1e-4)
    assert max(len(ops) for ops in fused(pair.reports[0])) < 10
    assert pair.fusion_calls[0] < 6


def test_a_softmax_under_autocast_saves_no_wide_copy(device):
    def loss(x, target):
        return torch.nn.functional.cross_entropy(x.float(), target)

    x = torch.randn(8, 64, device=device, dtype=torch.bfloat16, requires_grad=True)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        torch.compile(loss, backend="fissure")(x, torch.arange(8, device=device))
    assert [y.dtype for y in saved if y.shape == x.shape] == [torch.bfloat16]
