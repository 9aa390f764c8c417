# Fails with: IncompatibleTypeError
import torch


def f(x, index):
    return torch.nn.functional.pad(x.take_along_dim(index, 0), [0, -1], value=1.0)


x = torch.tensor([1.0, 2.0], device="cuda")
torch.compile(f, fullgraph=True)(x, torch.tensor([1, 1], device="cuda"))
