# Fails with: Promotion for Float8 Types is not supported
import torch


def f():
    return torch.tensor([7.0, 1.0], dtype=torch.float8_e4m3fn)


assert torch.compile(f, fullgraph=True)().tolist() == [7, 1]
