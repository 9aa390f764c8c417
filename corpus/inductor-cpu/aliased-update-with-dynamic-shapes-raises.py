# Fails with: is not tracked with proxy
import torch


def f(a, b):
    b.copy_(a.clone())


m = torch.arange(4.0)
a, b = m.as_strided((2, 2, 1), (2, 1, 1)), m.as_strided((2, 2, 1), (1, 2, 4))
torch.compile(f, backend="aot_eager", dynamic=True, fullgraph=True)(a, b)
