import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2], contiguity=[False], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[1], contiguity=[None], dtype=DataType.Float)
    T2 = fd.define_tensor(shape=[-1], contiguity=[False], dtype=DataType.Float)
    T3 = fd.ops.slice(T2, start_indices=[0], end_indices=[1])
    T4 = fd.ops.expand(T3, shape=[2])
    T5 = fd.ops.cat([T4, T1], dim=0)
    fd.add_output(T4, alias_input=T0)
    fd.add_output(T5)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device),
    torch.tensor([7.0], dtype=torch.float32, device=device),
    torch.tensor([3.0, 7.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
torch.cuda.synchronize()
