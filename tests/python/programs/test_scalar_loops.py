"""Every compiler is allowed whatever a run without vector loops changes, so that must be little."""

import pytest
import torch
import torch.nn.functional as F

from fissure.targets._programs.scalar_loops import ScalarLoops

FUNCTIONS = {
    "a lazy conjugate": (torch.complex64, lambda x: x[0].vdot(x[1]) * (1 + 3j)),
    "saved statistics": (torch.float32, lambda x: F.layer_norm(x, [40]) * x),
    "an update of a view": (torch.float32, lambda x: x.clone().t()[1:].mul_(3).exp()),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_ordinary_values_stay_as_they_are(name):
    dtype, function = FUNCTIONS[name]
    x = torch.randn(6, 40, dtype=dtype, requires_grad=True)

    def run():
        y = function(x)
        return y, torch.autograd.grad(y, x, torch.ones_like(y))

    with ScalarLoops():
        got = run()
    torch.testing.assert_close(got, run(), check_stride=True)
