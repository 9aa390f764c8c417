# Fails with: no match for
import torch


def f(x, mask):
    return x.bool() > mask


x, mask = torch.ones(2, 2, dtype=torch.bfloat16), torch.ones(2, 2, dtype=torch.bool).t()
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x, mask), f(x, mask))
