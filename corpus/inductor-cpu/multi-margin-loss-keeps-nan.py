# Fails with: Tensor-likes are not close
import torch


def f(x, i):
    return torch.nn.functional.multi_margin_loss(x, i, reduction="none")


x, i = torch.tensor([[1.0, float("nan")]]), torch.tensor([0])
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x, i), f(x, i))
