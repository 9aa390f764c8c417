# Fails with: Tensor-likes are not close
import torch


def f(x, y, z):
    result = z + x
    x.copy_(x + y)
    return result


def inputs():
    return torch.ones(2, 2, 2), torch.ones(2, 2, 1).expand(2, 2, 2), torch.ones(2, 1, 2)


torch.testing.assert_close(torch.compile(f, fullgraph=True)(*inputs()), f(*inputs()))
