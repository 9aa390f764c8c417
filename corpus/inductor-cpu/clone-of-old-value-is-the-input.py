# Fails with: Expected 1.0 but got 2.0
import torch


def f(x):
    old = x.clone()
    x.copy_(x + 1)
    return old.permute(()).clone()


torch.testing.assert_close(torch.compile(f, fullgraph=True)(torch.ones(())), f(torch.ones(())))
