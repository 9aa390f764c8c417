# Fails with: inputs[0][0, 0] is
import torch


def f(x0):
    t0 = x0[:, 0]
    t1 = torch.nn.functional.selu(t0)
    return [t1]


call = torch.compile(f, backend="inductor", dynamic=None, fullgraph=True)

inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32).as_strided((1, 2), (2, 1)).requires_grad_(),
]
outputs = call(*inputs)
gradients = torch.autograd.grad(
    [outputs[0]],
    [inputs[0]],
    [outputs[0].new_ones(outputs[0].shape)],
    materialize_grads=True,
)
got = inputs[0][0, 0].item()
assert got == 1.0, f"inputs[0][0, 0] is {got}"
