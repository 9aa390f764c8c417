# Fails with: gradients[0][0, 0] is 0.333
import torch


def f(x0):
    t0 = torch.nn.functional.avg_pool1d(x0, 3, ceil_mode=True)
    return [t0]


call = torch.compile(f, backend="inductor", dynamic=None, fullgraph=True)

inputs = [
    torch.tensor([1.0], dtype=torch.float32).as_strided((1, 1), (1, 1)).requires_grad_(),
]
outputs = call(*inputs)
gradients = torch.autograd.grad(
    [outputs[0]],
    [inputs[0]],
    [outputs[0].new_ones(outputs[0].shape)],
    materialize_grads=True,
)
got = gradients[0][0, 0].item()
assert abs(got - 1.0) <= 2.86e-05, f"gradients[0][0, 0] is {got}"
