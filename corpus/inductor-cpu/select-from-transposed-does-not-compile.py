# Fails with: was not declared in this scope
import torch


def f(x, index):
    return x.index_select(0, index)


x, index = torch.ones(2, 2, 2).transpose(1, 2), torch.tensor([1])
torch.testing.assert_close(torch.compile(f, fullgraph=True)(x, index), f(x, index))
