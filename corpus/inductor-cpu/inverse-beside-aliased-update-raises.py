# Fails with: Expected positional argument
import torch


def f(x0, x1, x2):
    t0 = torch.linalg.inv(x1)
    x0 /= x2
    return [t0]


call = torch.compile(f, backend="inductor", dynamic=None, fullgraph=True)

storage0 = torch.tensor([1.0], dtype=torch.float32)
inputs = [
    storage0.as_strided((1, 1), (1, 1)),
    storage0.as_strided((1, 1), (1, 1)),
    torch.tensor([3.0], dtype=torch.float32).as_strided((1, 1), (1, 1)),
]
outputs = call(*inputs)
