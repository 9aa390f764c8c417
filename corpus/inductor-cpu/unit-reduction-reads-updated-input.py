# Fails with: Tensor-likes are not equal
import torch


def f(x, index, table):
    total = x.sum(2)
    x.copy_(table.gather(1, index))
    return total


def inputs():
    x = torch.arange(4).view(2, 2, 1)
    return x, torch.zeros_like(x), x + 10


torch.testing.assert_close(torch.compile(f, fullgraph=True)(*inputs()), f(*inputs()))
