# Fails with: Tensor-likes are not equal
import torch


def f(x, y):
    return (x + y).argmax(0)


x, y = torch.tensor([[0.0, 0.0], [1.0, 1.0]]), torch.zeros(2, 2).t()
torch.testing.assert_close(torch.compile(f, dynamic=True, fullgraph=True)(x, y), f(x, y))
