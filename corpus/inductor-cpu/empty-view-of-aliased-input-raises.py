# Fails with: Dimension out of range
import torch


def f(a, b):
    a.add_(1)
    b.add_(1)
    return a[:, 0:0]


storage = torch.ones(3)
torch.compile(f, fullgraph=True)(storage[1:2].view(1, 1), storage[::2])
