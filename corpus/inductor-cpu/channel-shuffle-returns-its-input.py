# Fails with: The result is the input
import torch


def f(x):
    return torch.nn.functional.channel_shuffle(x, 2)


x = torch.ones(2, 2, 3)
y = torch.compile(f, fullgraph=True)(x)
assert y.data_ptr() != x.data_ptr(), "The result is the input"
