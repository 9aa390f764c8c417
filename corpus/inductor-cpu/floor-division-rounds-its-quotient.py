# Fails with: Tensor-likes are not close
import torch


def f(x, y):
    return x // y


x, y = torch.tensor([1.0]), torch.tensor([0.1])
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x, y), f(x, y))
