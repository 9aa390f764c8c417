# Fails with: Tensor-likes are not close
import torch


def f(x, i):
    x[:, i] = x.clone()


actual, expected = (torch.arange(6.0).view(3, 2) for _ in range(2))
torch.compile(f, fullgraph=True)(actual, torch.tensor([1, 0]))
f(expected, torch.tensor([1, 0]))
torch.testing.assert_close(actual, expected)
