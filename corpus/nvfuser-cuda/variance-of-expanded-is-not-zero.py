import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[1], contiguity=[None], dtype=DataType.Float)
    T1 = fd.ops.expand(T0, shape=[2])
    T2 = fd.ops.var(T1, dims=[0], correction=0)
    fd.add_output(T2)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
got = outputs[0].item()
assert -0.0 <= got <= 5.115913118483584e-13, f"outputs[0] is {got}"
