# Fails with: Tensor-likes are not close
import torch


def f(x):
    y = (x + 1).narrow(1, 1, 1)
    return y.as_strided([2], [2])


x = torch.arange(6.0).view(2, 3)
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x), f(x))
