"""Jitter cuts the operands of a product only where torch's settings allow it."""

from functools import partial

import pytest
import torch

from fissure.targets import Contract
from fissure.targets._programs.jitter import Jitter


def spread(function, x):
    def jittered(seed):
        with Jitter(Contract(), seed, 1, {}):
            return function(x)

    return max((jittered(seed) - x).abs().max().item() for seed in range(12))


@pytest.mark.parametrize(
    ("precision", "value", "least", "most"),
    [
        ("ieee", 1 + 2**-12, 0, 2**-18),
        ("tf32", 1 + 2**-12, 2**-13, 2**-11),
        ("tf32", 1000, 0, 0),
    ],
)
@pytest.mark.parametrize("kind", ["conv", "matmul"])
def test_the_spread_follows_the_setting(request, device, kind, precision, value, least, most):
    on_gpu = {"conv": torch.backends.cudnn, "matmul": torch.backends.cuda}[kind]
    backend = torch.backends.mkldnn if device == "cpu" else on_gpu
    settings = getattr(backend, kind)
    request.addfinalizer(partial(setattr, settings, "fp32_precision", settings.fp32_precision))
    settings.fp32_precision = precision
    one = torch.ones(1, 1, 1, device=device)
    product = {"conv": torch.conv1d, "matmul": torch.bmm}[kind]
    assert least <= spread(lambda x: product(x, one), one * value) <= most
