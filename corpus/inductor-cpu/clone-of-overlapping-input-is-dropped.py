# Fails with: the shifted storage is
import torch


def f(a, b):
    a.copy_(b.clone())


m = torch.arange(41.0)  # Longer than any CPU's vectors.
torch.compile(f, fullgraph=True)(m[1:], m[:-1])
assert m.tolist() == [0, *range(40)], f"the shifted storage is {m}"
