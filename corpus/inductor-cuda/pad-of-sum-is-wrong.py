# Fails with: Expected 0.0 but got -2.0
import torch


def f(x):
    total = x.sum((0,))
    padded = torch.nn.functional.pad(total[None], [0, 1], value=1.0)
    return [padded.sum((0,)), total]


x = torch.tensor([-1.0], device="cuda")
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x), f(x))
