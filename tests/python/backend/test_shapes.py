"""One compilation serves all sizes."""

import torch
import torch.nn.functional as F


def test_dynamic_shapes_compile_once(twins):
    def block(x, weight):
        batch, length, width = x.shape
        y = F.layer_norm(x, [width]).reshape(batch * length, width) @ weight
        y = torch.cat([y, y[: length // 2]]) * length**-0.5
        return y.softmax(0) + torch.arange(y.shape[0], device=x.device)[:, None], y.mean() / batch

    pair = twins(block, dynamic=True)
    for shape in [(2, 5, 8), (3, 7, 8), (4, 12, 16)]:
        x, weight = torch.randn(shape), torch.randn(shape[2], 6)
        pair.check(x.requires_grad_(), weight.requires_grad_(), rtol=1e-4, atol=1e-4)
    assert [report.kind for report in pair.reports] == ["forward", "backward"]
    left = [op for report in pair.reports for op in report.unfused]
    assert {op.op for op in left if "runs on cpu" not in op.reason} == {"aten.mm"}


def test_real_numbers_are_computed_from_sizes(twins):
    def resize(x, mean, variance):
        y = F.batch_norm(x, mean, variance, training=True)
        return F.interpolate(y, scale_factor=1.5, mode="linear")

    pair = twins(resize, dynamic=True)
    for shape in [(2, 3, 4), (4, 3, 6)]:
        pair.check(torch.randn(shape), torch.zeros(3), torch.ones(3), rtol=1e-4, atol=1e-4)
    assert len(pair.reports) == 1


def test_numbers_that_change_are_arguments(twins):
    pair = twins(lambda x, scale, index: x[index] * scale + index, dynamic=True)
    for scale, index in [(0.5, 2), (-3.25, 4), (7.0, 3)]:
        pair.check(torch.randn(6, 3), scale, index)
    assert len(pair.reports) == 1


def test_sizes_that_depend_on_data(twins):
    def select(x, count):
        positive = x[x > 0].exp()
        n = count.item()
        return positive / positive.shape[0], torch.zeros_like(positive), x * n, positive.sum()

    pair = twins(select)
    for size in (3, -5):
        pair.check(torch.randn(20), torch.tensor(size))
    assert len(pair.reports) == 1
    assert {"exp", "mul", "sum"}.isdisjoint(pair.unfused)
