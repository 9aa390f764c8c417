# Fails with: The result is the input
import torch


def f(x):
    return x * 1.0


x = torch.ones(3)
y = torch.compile(f, fullgraph=True)(x)
assert y.data_ptr() != x.data_ptr(), "The result is the input"
