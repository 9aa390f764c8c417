# Fails with: has the strides
import torch


def f(x0):
    t0 = 2**x0
    return [t0]


call = torch.compile(f, backend="inductor", dynamic=None, fullgraph=True)

inputs = [
    torch.tensor([1.0, 2.0, 4.0, 8.0], dtype=torch.float32).as_strided((2, 2), (1, 2)),
]
outputs = call(*inputs)
assert [outputs[0].stride(axis) for axis in [0, 1]] == [2, 1], (
    "output 0 has the strides (1, 2), where eager gives (2, 1)"
)
