# Fails with: Tensor-likes are not equal
import torch


def f(x):
    return x.amin(1)


x = torch.full((2, 60), 5, dtype=torch.uint8)
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x), f(x))
