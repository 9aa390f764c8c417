# Fails with: x is still 1.0
import torch


def f(x, y):
    x.copy_(y)


x, y = torch.tensor(1.0, dtype=torch.float64), torch.tensor(7.0, dtype=torch.float64)
torch.compile(f, backend="aot_eager", fullgraph=True)(x, y)
assert x == 7, f"x is still {x}"
