# Fails with: Tensor-likes are not close
import torch


def f(x, index):
    column = x.reshape(x.size(0), 1)
    values = index.to(torch.bfloat16)
    scattered = column[None].scatter(2, index, values).contiguous().view(-1, 1)
    return scattered, column.reshape(scattered.size(0), 1, 1), values


compiled = torch.compile(f, dynamic=True, fullgraph=True)
index = torch.zeros(10, dtype=torch.int64, device="cuda").as_strided((1, 2, 1), (2, 1, 0), 8)
for offset in (0, 3):
    x = torch.arange(offset + 2, dtype=torch.bfloat16, device="cuda").as_strided((2,), (1,), offset)
    torch.testing.assert_close(compiled(x, index), f(x, index))
