# Fails with: Tensor-likes are not equal
import torch


def f(x):
    return torch.nn.functional.pad(x, [0, 1], value=1e-05)


x = torch.ones(2, dtype=torch.float64, device="cuda")
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x), f(x), rtol=0, atol=0)
