import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[4], contiguity=[False], dtype=DataType.Int)
    T1 = fd.define_tensor(shape=[1], contiguity=[None], dtype=DataType.Int32)
    T2 = fd.ops.scatter(T0, T1, fd.define_scalar(1, dtype=DataType.Int), dim=0)
    T3 = fd.ops.reshape(T2, new_shape=[-1, 2])
    T4 = fd.ops.add(fd.define_scalar(1, dtype=DataType.Int), T3)
    fd.add_output(T4)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1, 2, 4, 8], dtype=torch.int64, device=device),
    torch.tensor([2], dtype=torch.int32, device=device),
]
outputs = call(*inputs)
torch.cuda.synchronize()
