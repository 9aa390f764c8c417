# Fails with: writing to one clone changed the other
import torch


def f(x):
    y = x + 1
    return y.clone(), y.clone()


a, b = torch.compile(f, fullgraph=True)(torch.zeros(2))
a.fill_(5)
assert b.tolist() == [1, 1], f"writing to one clone changed the other to {b}"
