# Fails with: too many values to unpack
import torch


def f(x, y):
    return torch.cat([x, y], 1).cumsum(1).cummin(1).values


x, y = torch.ones(2, 126, device="cuda"), torch.ones(2, 3, device="cuda")
torch.compile(f, fullgraph=True)(x, y)
