# Fails with: no matching function for call to
import torch


def f(x, index):
    return torch.nn.functional.pad(x.gather(1, index), (0, 0, 0, 1))


torch.compile(f, fullgraph=True)(torch.ones(1, 16), torch.ones(1, 16, dtype=torch.long))
