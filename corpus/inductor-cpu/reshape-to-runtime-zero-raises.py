# Fails with: AssertionError
import torch


def f(x, n):
    return x.reshape(3, n)


torch.compile(f, dynamic=True, fullgraph=True)(torch.ones(0, 0), 0)
