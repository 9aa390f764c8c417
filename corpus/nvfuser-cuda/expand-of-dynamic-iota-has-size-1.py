import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[-1], contiguity=[False], dtype=DataType.Float)
    S1 = fd.ops.size(T0, dim=0)
    T2 = fd.ops.iota(S1)
    T3 = fd.ops.broadcast(T2, is_broadcast_dim=[False, True])
    T4 = fd.ops.expand(T3, shape=[2, 2])
    fd.add_output(T4)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0], dtype=torch.float32, device=device),
]
outputs = call(*inputs)
assert outputs[0].dtype == torch.int64 and outputs[0].shape == (2, 2), (
    "output 0 is i64[2, 1] instead of i64[2, 2]"
)
