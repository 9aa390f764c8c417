# Fails with: Tensor-likes are not close
import torch


def f(x):
    return torch.nn.functional.interpolate(x, scale_factor=1.5, mode="bilinear")


x = torch.tensor([[[[-3e38, 3e38]]]])
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x), f(x))
