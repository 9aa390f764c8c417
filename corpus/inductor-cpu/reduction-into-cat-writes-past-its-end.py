# Fails with: SIGSEGV
import torch


def f(x, y):
    return torch.cat([x.amax(2, keepdim=True), y], 2)


# A whole vector of maxima is stored along axis 0, which has two. Long rows send the rest far away.
x = torch.ones(32, 16, 2).permute(2, 1, 0)
y = torch.ones(1).expand(2, 16, 2**21)
torch.compile(f, fullgraph=True)(x, y)
