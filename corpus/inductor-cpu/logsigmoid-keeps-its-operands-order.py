# Fails with: The strides are
import torch


def f(x):
    return torch.nn.functional.logsigmoid(x)


x = torch.ones(3, 4).T
actual, expected = torch.compile(f, fullgraph=True)(x).stride(), f(x).stride()
assert actual == expected, f"The strides are {actual}, not {expected}"
