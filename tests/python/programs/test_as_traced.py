"""The baseline shows what PyTorch has traced, even where its own kernel gives something else."""

import pytest
import torch

from fissure.targets import _as_traced


@torch.library.custom_op("fissure_test::misdescribed", mutates_args=())
def misdescribed(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


misdescribed.register_fake(lambda x: x.new_empty(2 * x.shape[0], x.shape[1] // 2))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_result_has_the_traced_sizes(dynamic):
    torch.compiler.reset()
    compiled = torch.compile(lambda x: misdescribed(x), backend=_as_traced.backend, dynamic=dynamic)
    assert compiled(torch.ones(3, 8)).shape == (6, 4)
    assert compiled(torch.ones(5, 12)).shape == (10, 6)
