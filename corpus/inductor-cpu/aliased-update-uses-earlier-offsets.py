# Fails with: Tensor-likes are not close
import torch


def f(a, b):
    b.copy_(a + 10)


def storage_after(f):
    for offset in (1, 2):
        m = torch.arange(8.0)
        f(m[:4], m[offset : offset + 4])
    return m


compiled = torch.compile(f, backend="aot_eager", fullgraph=True)
torch.testing.assert_close(storage_after(compiled), storage_after(f))
