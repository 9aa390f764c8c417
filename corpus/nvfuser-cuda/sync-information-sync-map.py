import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2], contiguity=[False], dtype=DataType.Float)
    T1 = fd.ops.broadcast(T0, is_broadcast_dim=[False, True])
    T2 = fd.ops.sum(T1, dims=[0])
    T3 = fd.ops.add(T0, T2)
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
torch.cuda.synchronize()
