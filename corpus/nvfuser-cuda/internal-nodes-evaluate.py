import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[], contiguity=[], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[1], contiguity=[None], dtype=DataType.Float)
    T2 = fd.ops.round(T0)
    T3 = fd.ops.broadcast(T2, is_broadcast_dim=[True])
    T4 = fd.ops.cat([T3, T1], dim=0)
    fd.add_output(T2)
    fd.add_output(T4)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0], dtype=torch.float32, device=device).as_strided((), ()),
    torch.tensor([7.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
torch.cuda.synchronize()
