# Fails with: expected size 9==8
import torch


def f(a, b):
    b.copy_(a + 1)


compiled = torch.compile(f, fullgraph=True)
for size in (8, 9):
    m = torch.zeros(size)
    compiled(m[:4], m[1:5])
