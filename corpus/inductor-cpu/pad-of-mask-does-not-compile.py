# Fails with: have different types
import torch


def f(x):
    return torch.nn.functional.pad(x.isinf(), [0, -1], value=True)


torch.compile(f, fullgraph=True)(torch.ones(2, 4, dtype=torch.float64).T)
