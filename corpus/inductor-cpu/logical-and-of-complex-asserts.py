# Fails with: Error in op: torch.ops.aten.logical_and
import torch


def f(x, y):
    return x.logical_and(y)


x = torch.ones(3, 4, dtype=torch.complex64)
y = torch.ones(4, 3, 2, dtype=torch.complex64).permute(2, 1, 0)
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x, y), f(x, y))
