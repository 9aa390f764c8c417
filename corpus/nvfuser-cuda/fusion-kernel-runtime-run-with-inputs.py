import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[1], contiguity=[None], dtype=DataType.Int32)
    T1 = fd.define_tensor(shape=[1], contiguity=[None], dtype=DataType.Float)
    T2 = fd.ops.cast(T1, dtype=DataType.Half)
    T3 = fd.ops.take_along_axis(T2, T0, dim=0)
    fd.add_output(T3)
    fd.add_output(T1)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([0], dtype=torch.int32, device=device),
    torch.tensor([7.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
torch.cuda.synchronize()
