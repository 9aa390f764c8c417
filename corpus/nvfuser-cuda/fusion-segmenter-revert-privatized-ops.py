import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[], contiguity=[], dtype=DataType.Bool)
    T1 = fd.ops.cast(T0, dtype=DataType.Float)
    T2 = fd.ops.cast(T1, dtype=DataType.Int)
    T3 = fd.ops.permute(T2, dims=[])
    T4 = fd.ops.permute(T1, dims=[])
    T5 = fd.ops.cast(T2, dtype=DataType.Float)
    T6 = fd.ops.permute(T4, dims=[])
    T7 = fd.ops.remainder(T6, T5)
    fd.add_output(T7)
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([True], dtype=torch.bool, device=device).as_strided((), ()),
]
outputs = call(*inputs)
torch.cuda.synchronize()
