# Fails with: list indices must be integers or slices, not NoneType
import torch


def f(x, mask):
    sums = x.cumsum(1)
    masked = torch.where(mask, x + sums, torch.tensor(0.0, device="cuda"))
    return torch.where(sums.bool(), sums.bool().float(), masked).cumsum(0).cumsum(0)


x = torch.ones(4, device="cuda").expand(256, 4)
mask = torch.ones(4, dtype=torch.bool, device="cuda").expand(256, 4)
torch.compile(f, fullgraph=True)(x, mask)
