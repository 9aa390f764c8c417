# Fails with: Tensor-likes are not close
import torch


def f(x, i):
    x[:, i] = x.clone()


# A row that fits into one vector is read whole before it is written, which hides the bug.
actual, expected = (torch.arange(60.0).view(3, 20) for _ in range(2))
backwards = torch.arange(20).flip(0)
torch.compile(f, fullgraph=True)(actual, backwards)
f(expected, backwards)
torch.testing.assert_close(actual, expected)
