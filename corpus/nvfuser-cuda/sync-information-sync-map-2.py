import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2, 1, 2], contiguity=[False, None, False], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[2, 1, 2], contiguity=[False, None, False], dtype=DataType.Float)
    T2 = fd.define_tensor(shape=[2, 1, 1], contiguity=[False, None, None], dtype=DataType.Bool)
    T3 = fd.ops.cat([T0, T1], dim=1)
    T4 = fd.ops.where(T2, fd.define_scalar(1.0, dtype=DataType.Float), T1)
    fd.add_output(T3)
    fd.add_output(T4)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0, 4.0, 8.0], dtype=torch.float32, device=device).as_strided(
        (2, 1, 2), (2, 2, 1)
    ),
    torch.tensor([7.0, 7.0, 7.0, 9.0], dtype=torch.float32, device=device).as_strided(
        (2, 1, 2), (2, 2, 1)
    ),
    torch.tensor([False, True], dtype=torch.bool, device=device).as_strided((2, 1, 1), (1, 1, 1)),
]
outputs = call(*inputs)
torch.cuda.synchronize()
