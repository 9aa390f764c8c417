"""What would be undefined, or end the process, raises."""

import pytest
import torch

from fissure.targets._programs.domains import CheckedDomains


def truncated(x, y):
    return x.div(y, rounding_mode="trunc")


@pytest.mark.parametrize(
    "divide", [torch.floor_divide, torch.remainder, torch.Tensor.fmod_, truncated]
)
def test_an_integer_division_raises_only_for_a_zero(device, divide):
    x = torch.arange(3, device=device)
    expected = divide(x + 5, x + 1).tolist()
    with CheckedDomains():
        assert divide(x + 5, x + 1).tolist() == expected
        assert not divide(x + 5.0, x)[0].isfinite()
        with pytest.raises(RuntimeError, match="divided by zero"):
            divide(x + 5, x)


@pytest.mark.parametrize("divide", [torch.lcm, truncated])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_the_least_integer_does_not_trap(divide, dtype):
    least = torch.tensor(torch.iinfo(dtype).min, dtype=dtype)
    divisors = torch.arange(-31, 32, 2, dtype=dtype)
    with CheckedDomains():
        divide(least + 1, divisors)
        with pytest.raises(RuntimeError, match="divided by -1"):
            divide(least, divisors)
