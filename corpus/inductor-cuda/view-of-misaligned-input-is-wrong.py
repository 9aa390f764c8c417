# Fails with: Tensor-likes are not close
import torch


def f(x):
    return x.reshape(x.size(0), 1)


compiled = torch.compile(f, dynamic=True, fullgraph=True)
for x in (torch.ones(2, device="cuda"), torch.arange(3.0, device="cuda")[1:]):
    torch.testing.assert_close(compiled(x), f(x))
