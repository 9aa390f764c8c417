# Fails with: the shifted storage is
import torch


def f(a, b):
    a.copy_(b.clone())


m = torch.tensor([1.0, 2.0, 3.0])
torch.compile(f, fullgraph=True)(m[1:], m[:2])
assert m.tolist() == [1, 1, 2], f"the shifted storage is {m}"
