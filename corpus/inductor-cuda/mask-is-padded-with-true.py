# Fails with: Tensor-likes are not equal
import torch


def f(mask):
    return torch.nn.functional.pad(mask, [1, 0], value=False)


mask = torch.zeros(1, dtype=torch.bool, device="cuda")
torch.testing.assert_close(torch.compile(f, fullgraph=True)(mask), f(mask))
