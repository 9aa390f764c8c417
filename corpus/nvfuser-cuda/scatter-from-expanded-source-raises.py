import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[2, 2, -1], contiguity=[False, False, False], dtype=DataType.Float)
    T1 = fd.define_tensor(shape=[-1, 2, 2], contiguity=[False, False, False], dtype=DataType.Int)
    S2 = fd.ops.size(T0, dim=2)
    T3 = fd.ops.iota(S2)
    T4 = fd.ops.broadcast(T3, is_broadcast_dim=[True, False, True])
    T5 = fd.ops.cast(T4, dtype=DataType.Float)
    T6 = fd.ops.expand(T5, shape=[2, 2, 3])
    T7 = fd.ops.scatter(T0, T1, T6, dim=2)
    fd.add_output(T7)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor(
        [1.0, 2.0, 4.0, 8.0, 8.0, 2.0, 7.0, 1.0], dtype=torch.float32, device=device
    ).as_strided((2, 2, 2), (4, 2, 1)),
    torch.tensor([1, 1, 1, 1, 1, 1, 1, 0], dtype=torch.int64, device=device).as_strided(
        (2, 2, 2), (4, 2, 1)
    ),
]
outputs = call(*inputs)
torch.cuda.synchronize()
