# Fails with: Tensor-likes are not close
import torch


def f(x):
    x.add_(1)
    return x.expand(3, -1, -1).reshape(3, -1, 2)


def offset_input():
    return torch.arange(21.0)[5:].view(4, 4)


compiled = torch.compile(f, dynamic=True, fullgraph=True)
torch.testing.assert_close(compiled(offset_input()), f(offset_input()))
