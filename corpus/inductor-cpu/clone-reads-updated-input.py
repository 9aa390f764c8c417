# Fails with: b is 3.0
import torch


def f(a, b, c):
    old = a.clone()
    a.copy_(c)
    b.copy_(old)


a, b, c = torch.tensor(1.0), torch.tensor(2.0), torch.tensor(3.0)
torch.compile(f, fullgraph=True)(a, b, c)
assert b == 1, f"b is {b}, and not the old value of a"
