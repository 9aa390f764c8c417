"""What is undefined on a GPU raises, as it does on the CPU."""

import pytest
import torch

from fissure.targets._programs.host_checks import HostChecks


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(
    "divide",
    [
        torch.floor_divide,
        torch.remainder,
        torch.Tensor.fmod_,
        lambda x, y: x.div(y, rounding_mode="trunc"),
    ],
)
def test_an_integer_division_raises_only_for_a_zero(divide):
    x = torch.arange(3, device="cuda")
    expected = divide(x + 5, x + 1).tolist()
    with HostChecks():
        assert divide(x + 5, x + 1).tolist() == expected
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            divide(x + 5, x)
