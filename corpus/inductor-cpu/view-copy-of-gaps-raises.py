# Fails with: Cannot view a tensor
import torch


def f(x):
    return torch.view_copy(x, [6])


x = torch.ones(3, 4)[:, :2]
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x), f(x))
