import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2], contiguity=[False], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[2], contiguity=[False], dtype=DataType.Int)
    T2 = fd.define_tensor(shape=[3], contiguity=[False], dtype=DataType.Float)
    T3 = fd.ops.scatter(T0, T1, T2, dim=0)
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device),
    torch.tensor([1, 1], dtype=torch.int64, device=device),
    torch.tensor([3.0, 7.0, 1.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
torch.cuda.synchronize()
