# Fails with: writing to one result changed the other
import torch


def f(x, y):
    part = y + 1
    return torch.cat([x, part], 1), part[:, None]


x, y = torch.zeros(2, 1, 1, 2), torch.zeros(2, 1, 1, 2)
whole, part = torch.compile(f, fullgraph=True)(x, y)
part.fill_(7)
assert whole.max() == 1, "writing to one result changed the other"
