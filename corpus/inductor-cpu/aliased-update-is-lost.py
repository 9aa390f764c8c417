# Fails with: Tensor-likes are not close
import torch


def f(x, first, y):
    old = first.clone()
    x.add_(y)
    return old[None]


storage = torch.zeros(4)
torch.compile(f, fullgraph=True)(storage.view(2, 2), storage[0], torch.ones(2, 1))
torch.testing.assert_close(storage, torch.ones(4))
