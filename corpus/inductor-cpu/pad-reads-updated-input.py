# Fails with: Tensor-likes are not close
import torch


def f(x, y):
    padded = torch.nn.functional.pad(x, [0, 0, 0, 0, 0, 1], value=1.0)
    new = torch.cat([y, y], 2)
    x[..., ::2] = new[..., ::2]
    x[..., 1::2] = new[..., 1::2]
    return padded


x, y = torch.zeros(1, 2, 2), torch.ones(1, 2, 1)
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x.clone(), y), f(x, y))
