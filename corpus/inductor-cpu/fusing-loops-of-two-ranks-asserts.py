# Fails with: AssertionError: ((4, 2), (2, 2, 2))
import torch


def f(x, u, v):
    total = x.sum(2)[:, :, None]
    y = x - total
    out = total.permute(1, 0, 2).clone(memory_format=torch.contiguous_format).permute(1, 0, 2)
    new_x, new_v = x.permute(0, 2, 1).clone(), u.clone()
    x.copy_(new_x)
    u.copy_(y)
    v.copy_(new_v)
    return out


m = torch.zeros(16)
u, v = m.as_strided((2, 2, 2), (8, 4, 2), 1), m.as_strided((2, 2, 2), (8, 4, 2))
torch.compile(f, fullgraph=True)(torch.ones(2, 2, 2), u, v)
