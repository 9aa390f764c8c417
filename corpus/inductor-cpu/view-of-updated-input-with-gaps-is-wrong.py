# Fails with: Tensor-likes are not close
import torch


def f(x, y):
    x.neg_()
    return x.view_as(y)


def inputs():
    return torch.arange(1.0, 13).view(3, 4)[:, :2], torch.ones(3, 2)


actual = torch.compile(f, fullgraph=True, dynamic=True)(*inputs())
torch.testing.assert_close(actual, f(*inputs()))
