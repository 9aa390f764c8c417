# Fails with: Tensor-likes are not close
import torch


def f(x, y):
    x.copy_(y + 1)


compiled = torch.compile(f, fullgraph=True)
compiled(torch.zeros(2, 2, 2), torch.zeros(2, 2, 2).permute(1, 0, 2))
x = torch.arange(8.0).view(2, 2, 2).clone()
want = x.permute(1, 0, 2) + 1
compiled(x, x.permute(1, 0, 2))
torch.testing.assert_close(x, want)
