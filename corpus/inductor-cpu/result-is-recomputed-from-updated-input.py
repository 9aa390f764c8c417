# Fails with: Tensor-likes are not close
import torch


def f(x, y):
    total = x + y.float()
    result = total.bfloat16().reshape(1, 1, -1, 2, 1)
    x.copy_(total)
    return result


def inputs():
    return torch.zeros(2, 2).T, torch.ones(2, 1, dtype=torch.bfloat16).expand(2, 2)


torch.testing.assert_close(torch.compile(f, fullgraph=True)(*inputs()), f(*inputs()))
