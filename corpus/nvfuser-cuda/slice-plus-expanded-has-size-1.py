import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[-1], contiguity=[False], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[1], contiguity=[None], dtype=DataType.Float)
    T2 = fd.ops.slice(T0, start_indices=[0], end_indices=[1])
    T3 = fd.ops.expand(T1, shape=[2])
    T4 = fd.ops.add(T2, T3)
    fd.add_output(T4)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device),
    torch.tensor([7.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
assert outputs[0].dtype == torch.float32 and outputs[0].shape == (2,), (
    "output 0 is f32[1] instead of f32[2]"
)
