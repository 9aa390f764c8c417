# Fails with: Scalars are not close
import torch


def f(x):
    return x.var(0, correction=0)


x = torch.tensor([torch.nan])
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x), f(x), equal_nan=True)
