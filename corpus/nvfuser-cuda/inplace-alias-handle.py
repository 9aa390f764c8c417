import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[1], contiguity=[None], dtype=DataType.Int)
    T1 = fd.define_tensor(shape=[1], contiguity=[None], dtype=DataType.Float)
    T2 = fd.ops.remainder(T0, fd.define_scalar(1, dtype=DataType.Int))
    T3 = fd.ops.scatter(T1, T2, fd.define_scalar(1.0, dtype=DataType.Float), dim=0)
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([0], dtype=torch.int64, device=device),
    torch.tensor([7.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
torch.cuda.synchronize()
