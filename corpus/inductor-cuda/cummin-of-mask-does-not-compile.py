# Fails with: CompilationError
import torch


def f(x, y):
    return y[None].expand(4, -1, -1, -1).cummin(1).values, torch.cat([y, x], 1)


x, y = (torch.ones(4, 2, 128, dtype=torch.bool, device="cuda") for _ in range(2))
torch.compile(f, dynamic=True, fullgraph=True)(x, y)
