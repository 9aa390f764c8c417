# Fails with: Tensor-likes are not close
import torch


def f(x):
    x.neg_()
    x.fill_diagonal_(9.0)


actual, expected = (torch.ones(3, 4)[:, :2] for _ in range(2))
torch.compile(f, fullgraph=True)(actual)
f(expected)
torch.testing.assert_close(actual, expected)
