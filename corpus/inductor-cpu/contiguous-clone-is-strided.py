# Fails with: its strides are (2,)
import torch


def f(x):
    return x.sum(1)[1:2].squeeze(0).clone(memory_format=torch.contiguous_format)


x = torch.ones(8).as_strided((2, 2, 2), (2, 1, 4))
row = torch.compile(f, dynamic=True, fullgraph=True)(x)
assert row.is_contiguous(), f"its strides are {row.stride()}"
