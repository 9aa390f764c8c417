# Fails with: mul expected 2 arguments, got 3
import torch


def f(a, b):
    b.copy_(a.clone())


m = torch.arange(22.0)
a, b = m.as_strided((1, 4, 2), (8, 2, 1)), m.as_strided((1, 4, 2), (24, 6, 3))
torch.compile(f, dynamic=True, fullgraph=True)(a, b)
