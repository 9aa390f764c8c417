# Fails with: mul expected 2 arguments, got 3
import torch


def f(a, b):
    b.copy_(a[:, :, 7:][:, :, 2:].clone())


m = torch.arange(77.0)
a, b = m.as_strided((1, 3, 13), (78, 26, 2)), m.as_strided((1, 3, 4), (12, 4, 1))
torch.compile(f, dynamic=True, fullgraph=True)(a, b)
