# Fails with: The values for attribute 'dtype' do not match
import torch


def f(x):
    return x.any()


x = torch.ones(3, dtype=torch.uint8)
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x), f(x))
