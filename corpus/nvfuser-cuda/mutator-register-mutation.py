import torch
from nvfuser_direct import DataType, FusionDefinition

device = "cuda"


def nvfuser_fusion(fd: FusionDefinition) -> None:
    T0 = fd.define_tensor(shape=[1, -1, 2], contiguity=[None, False, False], dtype=DataType.Float)
    T1 = fd.ops.slice(T0, start_indices=[0, 0, 0], end_indices=[1, 9223372036854775807, 2])
    S2 = fd.ops.size(T1, dim=1)
    T3 = fd.ops.reshape(T1, new_shape=[-1, S2])
    fd.add_output(T3)


with FusionDefinition() as fd:
    nvfuser_fusion(fd)


def call(*inputs):
    return fd.execute(list(inputs), device=device)


inputs = [
    torch.tensor([1.0, 2.0, 4.0, 8.0, 8.0, 2.0], dtype=torch.float32, device=device).as_strided(
        (1, 3, 2), (6, 2, 1)
    ),
]
outputs = call(*inputs)
torch.cuda.synchronize()
