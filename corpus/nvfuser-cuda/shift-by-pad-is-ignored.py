import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2], contiguity=[False], dtype=DataType.Float)
    T1 = fd.ops.pad(T0, [-1, 1], fd.define_scalar(1.0, dtype=DataType.Float))
    T2 = fd.ops.add(T0, T1)
    fd.add_output(T2)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
got = outputs[0][0].item()
assert got == 3.0, f"outputs[0][0] is {got}"
