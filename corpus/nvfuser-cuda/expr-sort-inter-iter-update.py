import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2, 2], contiguity=[False, False], dtype=DataType.Int32)
    T1 = fd.define_tensor(shape=[2, 2], contiguity=[False, False], dtype=DataType.Bool)
    T2 = fd.define_tensor(shape=[2, 2], contiguity=[False, False], dtype=DataType.Bool)
    T3 = fd.define_tensor(shape=[2, 2], contiguity=[False, False], dtype=DataType.Int32)
    T4 = fd.ops.where(T1, T0, T3)
    T5 = fd.ops.cumprod(T4, dim=0)
    T6 = fd.ops.cast(T1, dtype=DataType.Int32)
    T7 = fd.ops.where(T2, T5, T6)
    fd.add_output(T7)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([-49, 53, 62, -58, 32, 27, -46], dtype=torch.int32, device=device).as_strided(
        (2, 2), (2, 1), 3
    ),
    torch.tensor([True, False, True, True], dtype=torch.bool, device=device).as_strided(
        (2, 2), (2, 1)
    ),
    torch.tensor([True, True, True, False], dtype=torch.bool, device=device).as_strided(
        (2, 2), (2, 1)
    ),
    torch.tensor([1, 1, 1, 0], dtype=torch.int32, device=device).as_strided((2, 2), (2, 1)),
]
outputs = call(*inputs)
torch.cuda.synchronize()
