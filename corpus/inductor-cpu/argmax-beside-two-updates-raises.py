# Fails with: KeyError: 'buf
import torch


def f(x, y, z):
    half = y * 0.5
    total = half + x
    index = half.argmax(1)
    y.copy_(total)
    z.sub_(y * 2)
    return index


torch.compile(f, fullgraph=True)(torch.ones(2, 10)[:, :8], torch.ones(8, 2).t(), torch.ones(2, 8))
