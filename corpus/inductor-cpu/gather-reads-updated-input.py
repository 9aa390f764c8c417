# Fails with: Tensor-likes are not equal
import torch


def f(x, index, y):
    picked = x.gather(0, index)
    x.copy_(x + y)
    return picked


def inputs():
    return torch.tensor([[1, 2], [3, 4]]), torch.tensor([[1, 1], [0, 0]]), torch.tensor([[10, 20]])


torch.testing.assert_close(torch.compile(f, fullgraph=True)(*inputs()), f(*inputs()))
