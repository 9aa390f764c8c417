# Fails with: is not defined
import torch


def f(a, b, x, y):
    a.copy_(b.clone())
    return x, y


compiled = torch.compile(f, fullgraph=True)
for n in (5, 6):
    storage = torch.ones(2 * n)
    a, b = storage.as_strided((n, 1), (1, 1)), storage.as_strided((n, 1), (2, 1), 1)
    compiled(a, b, torch.ones(2 * n)[::2], torch.ones(n))
