# Fails with: C++ compile error
# Needs: AVX512
import torch


def f(x0):
    t0 = x0.all()
    return [t0]


call = torch.compile(f, backend="inductor", dynamic=None, fullgraph=True)

inputs = [
    torch.tensor([1.0, 2.0, 4.0, 8.0], dtype=torch.float8_e4m3fn).as_strided((2, 2), (2, 1)),
]
outputs = call(*inputs)
