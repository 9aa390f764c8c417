# Fails with: Tensor-likes are not close
import torch


def f(x):
    x.copy_(x.reshape(3, 2).t().clone())
    return x


def column_major():
    return torch.arange(6.0).view(3, 2).t()


torch.testing.assert_close(torch.compile(f, fullgraph=True)(column_major()), f(column_major()))
