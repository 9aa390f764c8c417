# Fails with: Greatest absolute difference: inf
import torch

x = torch.full((16,), 1e20)
torch.testing.assert_close(torch.compile(lambda x: x.asinh(), fullgraph=True)(x), x.asinh())
