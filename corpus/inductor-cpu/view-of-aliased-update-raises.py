# Fails with: does not match the length of the desired ordering
import torch


def f(a, b):
    a.copy_(b + 1)
    return a.permute(1, 0)


storage = torch.ones(1)
torch.compile(f, fullgraph=True)(storage.view(1, 1), storage.view(1, 1))
