# Fails with: must be 1 to view Float as ComplexFloat
import torch


def f(x0):
    t0 = torch.nn.functional.pad(x0, [0, 0], "circular")
    t1 = t0.view(torch.complex64)
    return [t1]


call = torch.compile(f, backend="inductor", dynamic=None, fullgraph=True)

inputs = [
    torch.tensor([1.0, 2.0, 4.0, 8.0, 8.0, 2.0, 7.0, 1.0], dtype=torch.float32).as_strided(
        (2, 2, 2), (4, 1, 2)
    ),
]
outputs = call(*inputs)
