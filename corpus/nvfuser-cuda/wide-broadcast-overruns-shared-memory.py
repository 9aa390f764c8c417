import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2, 2], contiguity=[False, False], dtype=DataType.Int)
    T1 = fd.ops.cast(T0, dtype=DataType.Float)
    T2 = fd.ops.sum(T1, dims=[0])
    T3 = fd.ops.cast(T2, dtype=DataType.Int)
    T4 = fd.ops.broadcast(T3, is_broadcast_dim=[True, False])
    T5 = fd.ops.add(T0, T4)
    fd.add_output(T5)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1, 2, 4, 8], dtype=torch.int64, device=device).as_strided((2, 2), (2, 1)),
]
outputs = call(*inputs)
torch.cuda.synchronize()
