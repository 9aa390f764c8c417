import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[-1], contiguity=[False], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[1, 1], contiguity=[None, None], dtype=DataType.Int)
    T2 = fd.ops.reshape(T0, new_shape=[2, 1])
    T3 = fd.ops.scatter(T2, T1, fd.define_scalar(1.0, dtype=DataType.Float), dim=1)
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device),
    torch.tensor([0], dtype=torch.int64, device=device).as_strided((1, 1), (1, 1)),
]
outputs = call(*inputs)
torch.cuda.synchronize()
