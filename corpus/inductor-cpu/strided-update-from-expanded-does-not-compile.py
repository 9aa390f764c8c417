# Fails with: which is not a class or enumeration type
import torch


def f(a, b, c):
    a.copy_(c)
    b[:, ::2] = c[:, ::2]
    b[:, 1::2] = c[:, 1::2]


expanded = torch.ones(3, 1).expand(3, 2)
torch.compile(f, fullgraph=True)(torch.ones(3, 2), torch.ones(3, 2), expanded)
