# Fails with: not enough values to unpack
import torch


def f(x, y, z):
    joined = torch.cat([x, y], 1)
    x.copy_(z.clone())
    return joined


compiled = torch.compile(f, fullgraph=True)
m = torch.ones(1)
compiled(m.view(1, 1), torch.ones(1, 1), m.view(1, 1))
compiled(m.view(1, 1), m.view(1, 1), m.view(1, 1))
