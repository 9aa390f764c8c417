# Fails with: Tensor-likes are not equal
import torch


def f(x, y):
    return x[:, ::64].to(torch.float32, copy=True) < y


x, y = torch.arange(8.0).view(2, 2, 2), torch.full((2, 2, 2), 2.0)
torch.testing.assert_close(torch.compile(f, dynamic=True, fullgraph=True)(x, y), f(x, y))
