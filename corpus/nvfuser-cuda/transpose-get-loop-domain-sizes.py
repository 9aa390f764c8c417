import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    S0 = fd.define_scalar(None, dtype=DataType.Int)
    T1 = fd.define_tensor(shape=[2, 3], contiguity=[False, False], dtype=DataType.Int)
    T2 = fd.ops.slice(T1, start_indices=[0, 0], end_indices=[2, 2])
    T3 = fd.ops.permute(T2, dims=[1, 0])
    T4 = fd.ops.pad(T3, [0, S0], fd.define_scalar(1, dtype=DataType.Int))
    fd.add_output(T4)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    3,
    torch.tensor([1, 2, 4, 8, 8, 2], dtype=torch.int64, device=device).as_strided((2, 3), (3, 1)),
]
outputs = call(*inputs)
torch.cuda.synchronize()
