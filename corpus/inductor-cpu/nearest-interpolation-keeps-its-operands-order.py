# Fails with: The strides are
import torch


def f(x):
    return torch.nn.functional.interpolate(x, scale_factor=2.0)


x = torch.ones(5, 3, 3).transpose(0, 1)
actual, expected = torch.compile(f, fullgraph=True)(x).stride(), f(x).stride()
assert actual == expected, f"The strides are {actual}, not {expected}"
