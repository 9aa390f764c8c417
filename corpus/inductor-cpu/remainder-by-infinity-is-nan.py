# Fails with: is nan
import torch


def f(x0):
    t0 = 2.0 % x0
    return [t0]


call = torch.compile(f, backend="inductor", dynamic=None, fullgraph=True)

inputs = [
    torch.tensor([float("inf"), float("inf"), float("inf"), float("inf")], dtype=torch.float32),
]
outputs = call(*inputs)
got = outputs[0][0].item()
assert got == 2.0, f"outputs[0][0] is {got}"
got = outputs[0][1].item()
assert got == 2.0, f"outputs[0][1] is {got}"
got = outputs[0][2].item()
assert got == 2.0, f"outputs[0][2] is {got}"
got = outputs[0][3].item()
assert got == 2.0, f"outputs[0][3] is {got}"
