# Fails with: list indices must be integers or slices, not NoneType
import torch


def f(mask, x):
    return torch.where(mask, x, 1).cumsum(0)


mask = torch.ones(2, dtype=torch.bool, device="cuda").expand(129, 2)
torch.compile(f, fullgraph=True)(mask, torch.ones(129, 2, device="cuda"))
