# Fails with: The strides are
import torch


def f(x):
    return torch.nn.functional.one_hot(x, 3)


x = torch.zeros(2, 3, dtype=torch.int64).T
actual, expected = torch.compile(f, fullgraph=True)(x).stride(), f(x).stride()
assert actual == expected, f"The strides are {actual}, not {expected}"
