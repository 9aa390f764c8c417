# Fails with: Tensor-likes are not close
import torch


def f(x, y):
    return x.as_strided_scatter(y, [2, 2], [2, 1]) + 1


x, y = torch.zeros(3, 3)[:, :2], torch.arange(1.0, 5).view(2, 2)
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x, y), f(x, y))
