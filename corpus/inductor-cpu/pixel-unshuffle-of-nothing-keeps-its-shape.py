# Fails with: has the sizes (4, 1, 0)
import torch


def f(x0):
    t0 = torch.nn.functional.pixel_unshuffle(x0, 2)
    return [t0]


call = torch.compile(f, backend="inductor", dynamic=None, fullgraph=True)

inputs = [
    torch.tensor([], dtype=torch.float32).as_strided((1, 2, 0), (2, 1, 1)),
]
outputs = call(*inputs)
assert outputs[0].shape == (1, 2, 0), (
    "output 0 has the sizes (4, 1, 0), where eager gives (1, 2, 0)"
)
