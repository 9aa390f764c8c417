# Fails with: synthetic_base_info must not be None
import torch


def f(a, b):
    b.copy_(a + 1)


compiled = torch.compile(f, backend="aot_eager", fullgraph=True)
m = torch.zeros(2)
compiled(m[0], m[0])
compiled(torch.zeros(()), torch.zeros(()))
