# Fails with: Expected input tensor to have an integral dtype
import torch


def f(x):
    return x >> 1


x = torch.tensor([True])
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x), f(x))
