# Fails with: writing to the clone changed the input
import torch


def f(x):
    return x.clone()[1:].clone()


x = torch.zeros(2)
torch.compile(f, fullgraph=True)(x).fill_(1)
assert x.tolist() == [0, 0], f"writing to the clone changed the input to {x}"
