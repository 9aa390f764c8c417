# Fails with: inputs[0][1] is 0.0
import torch


def f(x0):
    t0 = x0.unfold(0, 1, 2)
    t0 += 255
    return []


call = torch.compile(f, backend="inductor", dynamic=None, fullgraph=True)

inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32),
]
outputs = call(*inputs)
got = inputs[0][1].item()
assert got == 2.0, f"inputs[0][1] is {got}"
